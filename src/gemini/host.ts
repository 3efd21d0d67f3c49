import { isIPv4 } from 'node:net'
import { domainToASCII } from 'node:url'

export const MAX_HOST_CHARS = 253
// The underscore is no part of a host name by the book, but hosting services hand it out and DNS carries it.
const DNS_NAME = /^[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*$/
const ASCII_NAME = /^[\w.-]+$/
const ENDS_IN_NUMBER = /(?:^|\.)(?:\d+|0x[0-9a-f]*)\.?$/i
const IPV6_LITERAL = /^\[[0-9a-f:.]+\]$/i

/**
 * The one spelling of a host: lower-case punycode, dotted decimal, or compressed IPv6 in brackets.
 * Null if it is neither an address nor a name that DNS could hold.
 */
export function canonicalHost(text: string): string | null {
  if (IPV6_LITERAL.test(text)) return domainToASCII(text) || null
  // domainToASCII would take a backslash for the end of the host.
  if (text.includes('\\')) return null
  // `0x7f.1` and `2130706433` must become addresses here, or they would pass for names.
  const isPlain = ASCII_NAME.test(text) && !ENDS_IN_NUMBER.test(text)
  const ascii = isPlain ? text.toLowerCase() : domainToASCII(text)
  const name = ascii.endsWith('.') ? ascii.slice(0, -1) : ascii
  return name.length <= MAX_HOST_CHARS && DNS_NAME.test(name) ? name : null
}

/** The IP address, without brackets, if this canonical host is one. */
export function addressOf(host: string): string | null {
  if (host.startsWith('[')) return host.slice(1, -1)
  return isIPv4(host) ? host : null
}
