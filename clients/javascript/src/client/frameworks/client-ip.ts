// The client's address, by the rules and option names of better-auth's `advanced.ipAddress`.

export interface ClientIpOptions {
  /** The headers in which your proxy gives the client's address. Default `["x-forwarded-for"]`. */
  ipAddressHeaders?: string[] | undefined;
  /** Addresses or CIDR ranges of your proxies. Without them, a header that lists several addresses is ignored. */
  trustedProxies?: string[] | undefined;
  disableIpTracking?: boolean | undefined;
}

export function clientIp(headers: Headers, options: ClientIpOptions = {}): string | undefined {
  const { ipAddressHeaders = ["x-forwarded-for"], trustedProxies = [], disableIpTracking } = options;
  if (disableIpTracking) return undefined;
  for (const name of ipAddressHeaders) {
    const hops = headers.get(name)?.match(/[^\s,]+/g) ?? [];
    // The start of a list is whatever the client claims.
    if (hops.length > 1 && trustedProxies.length === 0) continue;
    const client = hops.reverse().find((hop) => !trustedProxies.some((range) => isInRange(hop, range)));
    if (client && toBits(client)) return client;
  }
  return undefined;
}

const INSIDE_RANGES = [
  ...["10.0.0.0/8", "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12", "192.168.0.0/16"],
  ...["::1", "fc00::/7", "fe80::/10"],
];

/** An inside address is most likely a proxy's, and would make all people share one network's quota. */
export function unlessInside(address: string | undefined): string | undefined {
  return address && INSIDE_RANGES.some((range) => isInRange(address, range)) ? undefined : address;
}

function isInRange(address: string, range: string): boolean {
  const [network = "", prefix] = range.split("/");
  const addressBits = toBits(address);
  const networkBits = toBits(network);
  if (!networkBits || addressBits?.length !== networkBits.length) return false;
  return addressBits.startsWith(prefix ? networkBits.slice(0, Number(prefix)) : networkBits);
}

const IPV4 = /^(?:(?:25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(?:\.(?!$)|$)){4}$/;
const IPV4_IN_IPV6 = "0".repeat(80) + "1".repeat(16);

/** 32 or 128 binary digits, or nothing for text that is no address. */
function toBits(address: string): string | undefined {
  const digits = (number: number, width: number) => number.toString(2).padStart(width, "0");
  if (IPV4.test(address)) return address.replace(/(\d+)\.?/g, (_, part: string) => digits(Number(part), 8));

  const url = `http://[${address}]`;
  if (!/^[\da-f:.]+$/i.test(address) || !URL.canParse(url)) return undefined;
  const [start = "", end = ""] = new URL(url).hostname
    .slice(1, -1)
    .split("::")
    .map((half) => half.replace(/(\w+):?/g, (_, group: string) => digits(parseInt(group, 16), 16)));
  const bits = start + end.padStart(128 - start.length, "0");
  return bits.startsWith(IPV4_IN_IPV6) ? bits.slice(IPV4_IN_IPV6.length) : bits;
}
