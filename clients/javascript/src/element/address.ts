// What people type and paste as an address. Whether it is a valid one is for the API to say.

/** From `！` to `!`, and so on through ASCII. */
const FULL_WIDTH_OFFSET = 0xfee0;

/** The one address that the text plainly is, as in `Ana <ana@example.org>` or a `mailto:` link. Else the text. */
export function findAddress(typed: string): string {
  const text = typed
    // The two joiners are part of the spelling in Persian and Indic names.
    .replace(/(?![\u200c\u200d])\p{DI}/gu, "")
    .replace(/[\uff01-\uff5e]/g, (wide) => String.fromCharCode(wide.charCodeAt(0) - FULL_WIDTH_OFFSET))
    .replace(/^\s+|[\s,;]+$/g, "");
  const [, name = "", inBrackets = text] = /^(.*)[<[(]([^<[(]*@.*)[>\])]$/.exec(text) ?? [];
  const address = withoutMailto(inBrackets.trim());
  // Outlook repeats the address as its name. Any other address there leaves it open which one is meant.
  return name.toLowerCase().replace(address.toLowerCase(), "").includes("@") ? text : address;
}

function withoutMailto(text: string): string {
  try {
    return decodeURIComponent(/^mailto:([^?]*)/i.exec(text)?.[1] ?? "") || text;
  } catch {
    return text;
  }
}

const PROVIDERS = ["gmail", "googlemail", "hotmail", "icloud", "outlook", "protonmail", "yahoo"];
/** Real domains that are one slip away from a provider. */
const LOOKALIKES = ["cloud", "email", "mail", "ymail"];
/** No top-level domain is spelled like these. */
const SLIPS_OF_COM = /\.(c|c[ip]m|cmo|c[co]om|com[mn]|con|ocm|[vx]om|com(\.?com)+)$/;
/** These providers have mailboxes under `.com` alone, so any of the endings below is a slip. */
const ONLY_COM = ["gmail", "icloud"];
const COMMON_ENDINGS = /^((com?\.)?[a-z]{2}|net|org)$/;

/** The address that was probably meant, if its domain looks mistyped. */
export function suggestAddress(address: string): string | undefined {
  const typed = /.@([^@\s]+)$/.exec(address.toLowerCase())?.[1];
  if (!typed) return undefined;
  const tidied = typed.split(/[.,]/).filter(Boolean).join(".").replace(SLIPS_OF_COM, ".com");
  const domain = providersDomain(tidied) ?? tidied;
  return domain === typed ? undefined : address.replace(/[^@]+$/, () => domain);
}

function providersDomain(domain: string): string | undefined {
  // The dot may be missing, or the whole ending.
  const [, name = "", ending = "com"] = /^([^.]+?)(?:\.(.+)|com)?$/.exec(domain) ?? [];
  const provider = PROVIDERS.find((known) => !LOOKALIKES.includes(name) && isWithinOneSlip(name, known));
  if (!provider) return undefined;
  // `co`, `cm` and `om` are countries, but not ones where the providers have mailboxes.
  const meantCom =
    isWithinOneSlip(ending, "com") || (ONLY_COM.includes(provider) && COMMON_ENDINGS.test(ending));
  return `${provider}.${meantCom ? "com" : ending}`;
}

/** A slip is one letter missing, added or wrong, or two letters swapped. */
function isWithinOneSlip(typed: string, meant: string): boolean {
  let same = 0;
  while (same < meant.length && typed[same] === meant[same]) same++;
  const [a, b] = [typed.slice(same), meant.slice(same)];
  const swapped = a.charAt(1) + a.charAt(0) + a.slice(2);
  return a === b.slice(1) || a.slice(1) === b || a.slice(1) === b.slice(1) || swapped === b;
}
