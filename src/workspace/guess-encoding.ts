import { bufferOf, decodeAs, encodeAs } from "./codecs.ts";

/**
 * Legacy encodings carry no label, and most byte strings are valid in several. So each candidate decodes a sample,
 * and the reading that looks most like writing wins. Scores are per byte, which makes one- and two-byte encodings
 * comparable. A candidate must also give back the file's exact bytes, so a wrong guess cannot damage what is there.
 */
interface Candidate {
  encoding: string;
  score(text: string): number;
}

const sampleBytes = 4096;

const frequent = {
  simplified:
    "的一是不了在人有我他这个们中来上大为和国地到以说时要就出会可也你对生能而子那得于着下自之年过发后作里用道行所然家种事成方多经么去法学如都同现当没动面起看定天分还进好小部其些主样理心她本前开但因只从想实日者意无力它与长把机十第公此已工使情明性知全三又关点正业外将两高间由问很最重并物手应向头文体新见被利二什等或制身果加月话合回特代内信表化给世位次度门任常先通教原东声提立及比员解水名真处走义各入口认条平系气题更别打女变四总何电数安少报才结反受目量建务做接必场件计管期直资命山金指许统区保至形便空决展马科基书非则听白却界达光放强即像难且权思完设式色路记品告类求据程北边张该交规万取格望觉术领共确传师观清今切让识候带导运改收根造言联持组每车亲极服快办议元英证近失转令准布始存未远台单具字爱流备连调深商算质集百需价花城级整离况请技际约示复息究线官断精满支视消越器容照须增写称包片查易除找装广显标图念引历首局号尽另周注语仅考选输码错误测试配置版例参函返值型执载删添页户章节您谢",
  traditional:
    "這個們來為國說時會對於著過發後裡種經麼學現當沒動還進樣開從實無與長機關點業將兩間問並應頭體見話內給門東聲員處義認條氣題別變總電數報結務場計資許統區決書則聽達強難權設記類據邊張該規萬覺術確傳師觀讓識帶導運聯組車親辦議證轉準遠單愛備連調質價級離請際約線斷滿視寫稱裝顯標圖號語選輸碼錯誤測試參執載刪頁戶節謝檔訊繁",
  japanese: "日本語人大年出中子見国言上分生手自行者間事思時気会家前方地場合定使用名文字設指数値型関無効必要世界東京",
  korean:
    "이다는의에을하고가를지한로기서사은도리자어시수대정인나아들해있으일적그니부게것보전상만제라주과스요구습소여장성면없내우되오동원화국경신거문용마생비드러할계무입위치와모개했조유미세실학공트중관연합음터행방물야선말진데식않안결된력파명값열류작함및때간업름설택형테프크글녕감",
};
const frequentHan = frequent.simplified + frequent.traditional;

/** `everyday` is the span of first bytes in which the standard puts its commonly used characters. */
function doubleByte(encoding: string, favourites: string, everyday: [number, number]): Candidate {
  const weigh = (character: string) => {
    if (favourites.includes(character)) return 2;
    if (/[、。「」『』《》【】，：；！？（）“”‘’…—\u3000]/.test(character)) return 1.5;
    if (/[ぁ-ヶー]/.test(character)) return favourites === frequent.japanese ? 2 : 0;
    const [first = 0, second] = encodeAs(character, encoding);
    if (second === undefined) return -0.5;
    // GBK and the Windows form of EUC-KR fill the low second bytes with rare characters.
    const extension = second < 0xa1 && encoding !== "big5" && encoding !== "shift_jis";
    if (first >= everyday[0] && first <= everyday[1] && !extension) return 0.8;
    return /[\p{Script=Han}\p{Script=Hangul}\p{Co}]/u.test(character) ? -1 : 0;
  };
  return {
    encoding,
    score: (text) =>
      sum(text.matchAll(/\P{ASCII}/gu), ({ 0: character, index }) => {
        const insideWord = /[a-z]/i.test(text[index - 1] ?? "") && /[a-z\s]/.test(text[index + 1] ?? " ");
        return weigh(character) - (insideWord ? 1.2 : 0);
      }),
  };
}

/** Accented letters come one or two at a time, in words that are otherwise ASCII. */
function latin(encoding: string, letters: string, prior: number): Candidate {
  return {
    encoding,
    score: (text) =>
      sum(text.matchAll(/\P{ASCII}+/gu), ({ 0: run, index }) => {
        const [previous, next] = [text[index - 1] ?? "", text[index + run.length] ?? ""];
        const inWord = /[a-z]/i.test(previous + next);
        if (run.length > 3 || /\p{Ll}\p{Lu}/u.test(previous + run)) return -0.5 * run.length;
        return sum(run, (character) => {
          if (letters.includes(character.toLowerCase())) return (inWord ? 0.8 : 0.2) * prior;
          if (/[‘’“”„–—…\u00a0]/.test(character)) return 0.7;
          const splitsWord = /[a-z]/i.test(previous) && /[a-z]/i.test(next);
          return /[«»€£©®°§±×•·¿¡™]/.test(character) && !splitsWord ? 0.5 : -0.5;
        });
      }),
  };
}

/** Whole words in another alphabet, mostly in lower case and rich in its most frequent letters. */
function alphabet(encoding: string, word: RegExp, favourites: string): Candidate {
  return {
    encoding,
    score: (text) =>
      sum(text.matchAll(/[a-z]?(\P{ASCII}+)[a-z]?/giu), ([whole, run = ""]) => {
        if (whole !== run || !word.test(run.replace(/[«»“”‘’–—…№\u00a0]/g, ""))) return -0.5 * run.length;
        if (run.length === 1) return 0.15;
        return sum(run, (letter) => (favourites.includes(letter) ? 0.9 : 0.3));
      }),
  };
}

const cyrillicWord = /^([А-ЯЁІЇЄҐ]?[а-яёіїєґ]*|[А-ЯЁІЇЄҐ]+)$/;

/** Earlier ones win ties. */
function candidates(): Candidate[] {
  return [
    latin("windows-1252", "àáâãäåæçèéêëìíîïñòóôõöøùúûüßœ", 1),
    doubleByte("gbk", frequentHan, [0xb0, 0xd7]),
    doubleByte("gb18030", frequentHan, [0xb0, 0xd7]),
    doubleByte("big5", frequentHan, [0xa4, 0xc6]),
    doubleByte("shift_jis", frequent.japanese, [0x88, 0x98]),
    doubleByte("euc-kr", frequent.korean, [0xb0, 0xc8]),
    doubleByte("euc-jp", frequent.japanese, [0xb0, 0xcf]),
    latin("windows-1250", "áäąćčďéęěíłńňóöőřśšťúůüűýźżž", 0.95),
    latin("windows-1254", "âçğıİöşü", 0.95),
    alphabet("windows-1251", cyrillicWord, "оеаинтсрвлкмдпу"),
    alphabet("koi8-r", cyrillicWord, "оеаинтсрвлкмдпу"),
    alphabet("windows-1253", /^([Ά-Ω]?[ά-ρσ-ώ]*ς?|[Ά-Ω]+)$/, "αοιετνηρσςάέίόπκμ"),
  ];
}

/** The encoding of text that is not UTF-8. */
export function guessEncoding(bytes: Uint8Array): string {
  const sample = sampleOf(bytes);
  const ranked = candidates()
    .map((candidate) => ({ encoding: candidate.encoding, text: decodeAs(sample, candidate.encoding), candidate }))
    // The sample may end in the middle of a character.
    .filter(({ text }) => !text.slice(0, -3).includes("\uFFFD"))
    .map(({ encoding, text, candidate }) => ({ encoding, score: candidate.score(text) }))
    .sort((a, b) => b.score - a.score);

  // Chinese or Japanese with no ASCII at all is UTF-16 without a single zero byte.
  const wide = (ranked[0]?.score ?? 0) < sample.length * 0.4 && bytes.length % 2 === 0 && guessUtf16(bytes);
  if (wide) return wide;
  // Latin-1 gives every byte a character, so it always round-trips.
  return ranked.find(({ encoding }) => roundTrips(bytes, encoding))?.encoding ?? "latin1";
}

/** The byte order of UTF-16 that has no BOM, if these bytes read as such. */
export function guessUtf16(bytes: Uint8Array): string | undefined {
  const even = bytes.subarray(0, Math.min(sampleBytes, bytes.length) & ~1);
  const familiarity = (units: Buffer) => {
    const text = units.toString("utf16le").replace(/[\uD800-\uDBFF]$/, "");
    if (text === "" || /(?!\s)[\p{Cc}\p{Cs}\uFFFE\uFFFF]/u.test(text)) return 0;
    const weigh = (character: string) => {
      if (character < "\u0100" || /[、。，ぁ-ヶ]/.test(character)) return 1;
      if (frequentHan.includes(character) || frequent.korean.includes(character)) return 0.9;
      return /[\u0370-\u06ff]/.test(character) ? 0.6 : 0;
    };
    return sum(text, weigh) / text.length;
  };
  const [little, big] = [familiarity(bufferOf(even)), familiarity(Buffer.from(even).swap16())];
  if (Math.max(little, big) < 0.4) return undefined;
  return little >= big ? "utf-16le" : "utf-16be";
}

/** From just before the first byte that is not ASCII, however far into the file that is. */
function sampleOf(bytes: Uint8Array): Uint8Array {
  let first = 0;
  while ((bytes[first] ?? 0x80) < 0x80) first++;
  const start = Math.max(0, first - 1);
  return bytes.subarray(start, start + sampleBytes);
}

function roundTrips(bytes: Uint8Array, encoding: string): boolean {
  const text = decodeAs(bytes, encoding);
  return !text.includes("\uFFFD") && encodeAs(text, encoding).equals(bytes);
}

function sum<Item>(items: Iterable<Item>, weigh: (item: Item) => number): number {
  let total = 0;
  for (const item of items) total += weigh(item);
  return total;
}
