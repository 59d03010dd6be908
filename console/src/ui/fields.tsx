interface Field<Value> {
  label: string;
  value: Value;
  onValue(value: NoInfer<Value>): void;
}

interface TextProps extends Field<string> {
  placeholder?: string;
  required?: boolean;
  maxLength?: number;
  pattern?: string;
  title?: string;
  inputMode?: "decimal";
  /** The id of a datalist. */
  list?: string;
  isSecret?: boolean;
}

export function TextField({ label, onValue, isSecret, list, ...rest }: TextProps) {
  const kind = isSecret ? ({ type: "password" } as const) : ({ type: "text", list } as const);
  return (
    <label class="field">
      <span>{label}</span>
      <input
        {...kind}
        {...rest}
        autoComplete="off"
        autoCapitalize="off"
        spellcheck={false}
        onInput={(event) => onValue(event.currentTarget.value)}
      />
    </label>
  );
}

/** Its value is a day such as 2026-03-01, or empty. */
export function DayField({ label, value, onValue }: Field<string>) {
  return (
    <label class="field">
      <span>{label}</span>
      <input type="date" max="9999-12-31" value={value} onInput={(event) => onValue(event.currentTarget.value)} />
    </label>
  );
}

interface SelectProps<Value> extends Field<Value> {
  /** Each value, or a value and how it reads. */
  options: readonly NoInfer<Value | readonly [Value, string]>[];
  isInline?: boolean;
}

export function Select<Value extends string>({ label, value, onValue, options, isInline }: SelectProps<Value>) {
  const pairs = options.map((option) => (typeof option === "string" ? [option, option] : option));
  return (
    <label class={isInline ? "field inline" : "field"}>
      <span>{label}</span>
      <select value={value} onChange={(event) => onValue(event.currentTarget.value as Value)}>
        {pairs.map(([option, text]) => (
          <option key={option} value={option}>
            {text}
          </option>
        ))}
      </select>
    </label>
  );
}

export function Checkbox({ label, value, onValue }: Field<boolean>) {
  return (
    <label class="checkbox">
      <input type="checkbox" checked={value} onChange={(event) => onValue(event.currentTarget.checked)} />
      {label}
    </label>
  );
}

export function PromptField({ label, value, onValue, ...rest }: Field<string> & { placeholder: string; rows: number }) {
  return (
    <textarea
      {...rest}
      aria-label={label}
      data-first={rest.rows > 2 || undefined}
      value={value}
      onInput={(event) => onValue(event.currentTarget.value)}
      onKeyDown={(event) => {
        if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) event.currentTarget.form?.requestSubmit();
      }}
    />
  );
}

export function submitted(act: () => void) {
  return (event: Event) => {
    event.preventDefault();
    act();
  };
}
