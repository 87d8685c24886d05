/** The code in typed or pasted text, which may have spaces, dashes, wide digits or words around it. */
export function findCode(text: string, length: number): string | undefined {
  const compact = text.normalize("NFKC").replace(/[\s\p{Pd}\p{Cf}\u2212]/gu, "");
  const candidates = (compact.match(/\d+/g) ?? []).filter((digits) => digits.length === length);
  return candidates.length === 1 ? candidates[0] : undefined;
}
