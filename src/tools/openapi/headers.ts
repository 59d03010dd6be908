/** What HTTP allows as the name of a header or a cookie. */
export const TOKEN = /^[\w!#$%&'*+.^`|~-]+$/;
export const HEADER_VALUE = /^[ -~]*$/;

/** These frame the message, carry credentials, or make a server act on another method, path or host than was judged. */
const RESERVED = new RegExp(
  `^(${[
    "accept(-encoding)?|content-(type|length|encoding)|transfer-encoding|connection|keep-alive|upgrade|te|trailer|expect",
    "authorization|cookie|proxy-.*",
    "host|x-host|forwarded|x-forwarded-.*|x-(original|rewrite)-ur[il]|x-(http-)?method(-override)?",
  ].join("|")})$`,
  "i",
);

/** Some servers read `_` in a header's name as `-`. */
export const isReservedHeader = (name: string) => RESERVED.test(name.replaceAll("_", "-"));
