// Nodes are built one by one and never from markup, so no text can become an element, and a
// Content-Security-Policy that requires Trusted Types has nothing to object to.

export function create<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  attributes: Record<string, string> = {},
  ...children: (Node | string)[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Leaves equal text alone: a screen reader speaks a live region whenever it is written to. */
export function setText(node: Node, text: string): void {
  if (node.textContent !== text) node.textContent = text;
}

/** Shows the element with this text, or hides it if there is none. */
export function showText(element: HTMLElement, text: string | false | undefined): void {
  element.hidden = !text;
  setText(element, text || "");
}

export function setWeight(button: HTMLButtonElement, weight: "primary" | "link"): void {
  button.className = weight;
  button.part.value = weight === "link" ? "link" : "button";
}

/** Makes an element of the class `roomy` at least as large as this text would. */
export function keepRoomFor(element: HTMLElement, text: string | undefined): void {
  if (text) element.dataset.room = text;
  else delete element.dataset.room;
}

const CIRCLE = "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18z";

const ICONS = {
  mail: "M5 5h14a2 2 0 0 1 2 2v10a2 2 0 0 1-2 2H5a2 2 0 0 1-2-2V7a2 2 0 0 1 2-2zM3.5 8l8.5 5.5L20.5 8",
  clock: `${CIRCLE}M12 7.5V12l3 2`,
  alert: `${CIRCLE}M12 7.5v5.5M12 16.4v.1`,
  check: "M5 12.5l4.5 4.5L19 7.5",
  again: "M4 12a8 8 0 1 0 2.6-5.9L4 8.5M4 4v4.5h4.5",
};

export type IconName = keyof typeof ICONS;

export function createIcon(): { svg: SVGElement; draw(name: IconName): void } {
  const namespace = "http://www.w3.org/2000/svg";
  const svg = document.createElementNS(namespace, "svg");
  const path = svg.appendChild(document.createElementNS(namespace, "path"));
  svg.setAttribute("viewBox", "0 0 24 24");
  return {
    svg,
    draw(name) {
      path.setAttribute("d", ICONS[name]);
    },
  };
}
