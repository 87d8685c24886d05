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
const SLIPS_OF_COM = /^(c[ip]m|cmo|co[mo]m|con|ocm|[vx]om)$/;
/** These are countries, but not ones where the providers have mailboxes. */
const PROVIDERS_SLIPS_OF_COM = /^(cm|co|om)$/;

/** The address that was probably meant, if its domain looks mistyped. */
export function suggestAddress(address: string): string | undefined {
  const [, local, name = "", ending = ""] = /^(.+)@([^.]+)\.(.+)$/.exec(address.toLowerCase()) ?? [];
  if (!local) return undefined;
  const provider = PROVIDERS.find((known) => !LOOKALIKES.includes(name) && isWithinOneSlip(name, known));
  const meantCom = SLIPS_OF_COM.test(ending) || (provider && PROVIDERS_SLIPS_OF_COM.test(ending));
  const domain = `${provider ?? name}.${meantCom ? "com" : ending}`;
  return domain === `${name}.${ending}` ? undefined : address.replace(/[^@]+$/, domain);
}

/** A slip is one letter missing, added or wrong, or two letters swapped. */
function isWithinOneSlip(typed: string, meant: string): boolean {
  let same = 0;
  while (same < meant.length && typed[same] === meant[same]) same++;
  const [a, b] = [typed.slice(same), meant.slice(same)];
  const swapped = a.charAt(1) + a.charAt(0) + a.slice(2);
  return a === b.slice(1) || a.slice(1) === b || a.slice(1) === b.slice(1) || swapped === b;
}
