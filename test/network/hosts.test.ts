import { expect, test } from "vitest";
import { normaliseHost } from "../../src/policy/host-names.ts";
import { addressKind } from "../../src/workspace/network/addresses.ts";
import { parseAuthority } from "../../src/workspace/network/host.ts";

test.each([
  ["example.test", ["EXAMPLE.Test", "example.test.", "example。test", "ex%61mple.test", "ｅxample.test"]],
  ["xn--bcher-kva.test", ["Bücher.test", "XN--BCHER-KVA.test."]],
  ["127.0.0.1", ["2130706433", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.", "[::ffff:127.0.0.1]", "::FFFF:7f00:1"]],
  ["::1", ["[::1]", "0:0:0:0:0:0:0:1", "[0000::0001]"]],
])("every spelling of %s becomes that one", (host, spellings) => {
  expect(spellings.map(normaliseHost)).toEqual(spellings.map(() => host));
});

test("what is no host is refused, not repaired", () => {
  const texts = [
    "",
    ".",
    "a..test",
    "a.test..",
    "a@b.test",
    "a.test/b",
    "a.test\\b",
    "a\t.test",
    "a\0.test",
    "a.test:80",
  ];
  texts.push("*.test", "256.1.1.1", "1.2.3.4.5", "[fe80::1%eth0]", "[::1]:80", `${"a.".repeat(130)}test`);
  expect(texts.filter(normaliseHost)).toEqual([]);
  expect(["a.test", "a.test:0", "a.test:65536", "::1:80", "a.test:-1"].filter(parseAuthority)).toEqual([]);
  expect(parseAuthority("[0::1]:443")).toEqual({ host: "::1", port: 443 });
});

test.each(
  Object.entries({
    loopback: "127.0.0.1 127.255.255.255 ::1",
    private: "10.0.0.0 172.16.0.0 172.31.255.255 192.168.1.1 fc00::1 fdff::1 fec0::1",
    "link-local": "169.254.0.1 169.254.255.255 fe80::1 febf::1 fe80::1%eth0",
    "carrier-grade NAT": "100.64.0.0 100.127.255.255",
    multicast: "224.0.0.1 239.255.255.255 ff02::1",
    "IPv4-mapped": "::ffff:10.0.0.1 ::ffff:5db8:d822",
    reserved:
      "0.0.0.0 0.1.2.3 192.0.0.8 192.0.2.1 198.19.0.1 255.255.255.255 :: ::10.0.0.1 2002:a00:1:: 2001::1 2001:db8::1 " +
      "64:ff9b::10.0.0.1 64:ff9b::1 64:ff9b:1::1 name 127.1",
    public:
      "9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 172.15.255.255 172.32.0.0 223.255.255.255 2600::1 2001:200::1 " +
      "64:ff9b::93.184.216.34",
  }),
)("addresses that are %s", (kind, addresses) => {
  expect(addresses.split(" ").filter((address) => addressKind(address) !== kind)).toEqual([]);
});
