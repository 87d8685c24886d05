/** The part of Web Storage that the client uses. */
export interface KeyValueStore {
  getItem(name: string): string | null;
  setItem(name: string, value: string): void;
  removeItem(name: string): void;
}

/** What outlives a reload of this tab. Memory stands in on Node, and where the browser forbids storage. */
export function tabStorage(): KeyValueStore {
  try {
    sessionStorage.setItem("onceword", "");
    sessionStorage.removeItem("onceword");
    return sessionStorage;
  } catch {
    const items = new Map<string, string>();
    return {
      getItem: (name) => items.get(name) ?? null,
      setItem: (name, value) => items.set(name, value),
      removeItem: (name) => items.delete(name),
    };
  }
}
