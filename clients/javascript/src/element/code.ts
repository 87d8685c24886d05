const isDigit = (point: number) => /\p{Nd}/u.test(String.fromCodePoint(point));

/** Unicode keeps the decimal digits of every script in unbroken runs from 0 to 9. */
function asciiDigit(digit: string): string {
  const point = digit.codePointAt(0) ?? 0;
  let before = 0;
  while (isDigit(point - before - 1)) before++;
  return String(before % 10);
}

/** Every way to join neighbouring groups of digits into `length` digits. */
function joinings(groups: string[], length: number): string[] {
  return groups.flatMap((_, first) => {
    let digits = "";
    for (const group of groups.slice(first, first + length)) if (digits.length < length) digits += group;
    return digits.length === length ? [digits] : [];
  });
}

/**
 * The one code in typed or pasted text. Its digits may be of any script and split by spaces or dashes,
 * and words and other numbers may stand around it.
 */
export function findCode(text: string, length: number): string | undefined {
  const plain = text
    .normalize("NFKC")
    .replace(/[\p{DI}\p{Cf}]/gu, "")
    .replace(/\p{Nd}/gu, asciiDigit);
  // Japanese keyboards type the long-vowel mark for the hyphen key.
  const runs = plain.split(/[^\d\s\p{Dash}\u30fc]/u).map((run): string[] => run.match(/\d+/g) ?? []);
  const unbroken = runs.flat().filter((group) => group.length === length);
  const [code, other] = new Set(unbroken.length ? unbroken : runs.flatMap((run) => joinings(run, length)));
  return other ? undefined : code;
}
