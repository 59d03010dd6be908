import type { FormField } from "../../../src/client/index.ts";
import { Checkbox } from "../ui/fields.tsx";

export type Value = FormField["default"];

interface Props {
  field: FormField;
  value: Value;
  onValue(value: Value): void;
}

const YES_OR_NO = [
  { value: true, title: "Yes" },
  { value: false, title: "No" },
];

/** One field of an MCP server's form. The server checks every value again. */
export function FormInput(props: Props) {
  const { field, value, onValue } = props;
  const title = `${field.title}${field.required ? "" : " (optional)"}`;
  const about = field.description && <small class="muted">{field.description}</small>;
  if (field.type !== "array")
    return (
      // biome-ignore lint/a11y/noLabelWithoutControl: either component is a control.
      <label class="field">
        <bdi>{title}</bdi>
        {field.choices || field.type === "boolean" ? <OneChoice {...props} /> : <Typed {...props} />}
        {about}
      </label>
    );
  const picked = Array.isArray(value) ? value : [];
  return (
    // biome-ignore lint/a11y/useSemanticElements: a fieldset would need styles of its own to look like the other fields.
    <div class="field" role="group" aria-label={title}>
      <bdi>{title}</bdi>
      {field.choices?.map((choice) => (
        <Checkbox
          key={choice.value}
          label={choice.title}
          value={picked.includes(choice.value)}
          onValue={(isOn) => onValue(isOn ? [...picked, choice.value] : picked.filter((one) => one !== choice.value))}
        />
      ))}
      {about}
    </div>
  );
}

function OneChoice({ field, value, onValue }: Props) {
  const choices: { value: Value; title: string }[] = field.choices ?? YES_OR_NO;
  const at = choices.findIndex((choice) => choice.value === value);
  return (
    <select
      required={field.required}
      value={at < 0 ? "" : at}
      onChange={({ currentTarget }) => onValue(choices[Number.parseInt(currentTarget.value, 10)]?.value)}
    >
      {field.default === undefined && <option value="" />}
      {choices.map(({ title }, index) => (
        <option key={index} value={index}>
          {title}
        </option>
      ))}
    </select>
  );
}

/** It keeps its own text, since "1." on the way to "1.5" is no number yet. Left empty, it shows the default that applies. */
function Typed({ field, onValue }: Props) {
  const { type, format, min, max, required } = field;
  const usual = field.default?.toString();
  const shared = {
    required: required && usual === undefined,
    defaultValue: usual,
    placeholder: usual,
    autoComplete: "off",
  };
  const onInput = ({ currentTarget: { value } }: { currentTarget: HTMLInputElement }) =>
    onValue(value === "" ? undefined : type === "string" ? value : Number(value));
  if (type !== "string")
    return (
      <input {...shared} type="number" min={min} max={max} step={type === "integer" ? 1 : "any"} onInput={onInput} />
    );
  if (format === "date") return <input {...shared} type="date" onInput={onInput} />;
  return <input {...shared} type="text" minLength={min} maxLength={max} onInput={onInput} />;
}
