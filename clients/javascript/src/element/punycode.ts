// The API keeps a domain in ASCII, as `xn--mller-kva.example`. A person knows it as `müller.example`.

export function withReadableDomain(address: string): string {
  return address.replace(/(?<=[@.])xn--([a-z\d-]+)(?=[^@]*$)/g, (label, encoded: string) => {
    try {
      return decode(encoded);
    } catch {
      return label;
    }
  });
}

/** Section 6.2 of RFC 3492, with the numbers of its section 5. Throws a `RangeError` for a label that is cut short. */
function decode(label: string): string {
  const dash = label.lastIndexOf("-");
  const letters = Array.from(label.slice(0, Math.max(dash, 0)));
  let point = 128;
  let bias = 72;
  let place = 0;
  for (let read = dash + 1; read < label.length; place++) {
    let delta = 0;
    for (let weight = 1, k = 36; ; k += 36) {
      // The digits are a to z, then 0 to 9.
      const digit = (parseInt(label.charAt(read++), 36) + 26) % 36;
      const threshold = Math.min(Math.max(k - bias, 1), 26);
      delta += digit * weight;
      if (digit < threshold || isNaN(digit)) break;
      weight *= 36 - threshold;
    }
    const length = letters.length + 1;
    bias = adapt(Math.floor(delta / (place ? 2 : 700)), length);
    point += Math.floor((place + delta) / length);
    place = (place + delta) % length;
    letters.splice(place, 0, String.fromCodePoint(point));
  }
  return letters.join("");
}

function adapt(damped: number, length: number): number {
  let delta = damped + Math.floor(damped / length);
  let bias = 0;
  for (; delta > 455; bias += 36) delta = Math.floor(delta / 35);
  return bias + Math.floor((36 * delta) / (delta + 38));
}
