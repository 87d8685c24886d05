/** The part of Web Storage that the client uses. */
export interface KeyValueStore {
  getItem(name: string): string | null;
  setItem(name: string, value: string): void;
  removeItem(name: string): void;
}

/** What outlives a reload of this tab. Memory stands in on Node, and where storage is forbidden or full. */
export function tabStorage(): KeyValueStore {
  const items = new Map<string, string>();
  return {
    getItem(name) {
      try {
        return items.get(name) ?? sessionStorage.getItem(name);
      } catch {
        return null;
      }
    },
    setItem(name, value) {
      try {
        sessionStorage.setItem(name, value);
        items.delete(name);
      } catch {
        items.set(name, value);
      }
    },
    removeItem(name) {
      items.delete(name);
      try {
        sessionStorage.removeItem(name);
      } catch {
        // Without storage, memory had the only copy.
      }
    },
  };
}
