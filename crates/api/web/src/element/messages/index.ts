import { en, type Messages } from "./en.js";
import { es } from "./es.js";
import { ptBR } from "./pt-BR.js";

export type { Messages };

const language = (tag: string) => tag.trim().toLowerCase().split(/[-_]/)[0];

/** The first of the wanted languages that is here, whatever its region; else English. */
export function messagesFor(wanted: readonly string[]): Messages {
  const matches = (tag: string) => [en, ptBR, es].filter(({ locale }) => language(locale) === language(tag));
  return wanted.flatMap(matches)[0] ?? en;
}
