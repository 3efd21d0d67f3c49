import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { addressOf } from '../../src/gemini/host.ts'
import { hasQuery, parseTyped, parseUrl, redirectTarget, resolveLink, urlAt } from '../../src/gemini/url.ts'
import { HUGE, RUNS, textOf } from './arbitraries.ts'

const base = parseUrl('gemini://a.test/b/c/d;p?q')

describe('parseUrl', () => {
  it.each([
    ['GEMINI://A.Test.:1965', 'gemini://a.test/'],
    ['gemini://a.test:/x', 'gemini://a.test/x'],
    ['gemini://a.test:01966?q', 'gemini://a.test:1966/?q'],
    ['gemini://a.test#top/x', 'gemini://a.test/'],
    ['gemini://my_name.a.test/', 'gemini://my_name.a.test/'],
    ['gemini://CAFÉ.test/', 'gemini://xn--caf-dma.test/'],
    ['gemini://caf%C3%A9.test/', 'gemini://xn--caf-dma.test/'],
    ['gemini://STRAẞE.test/', 'gemini://xn--strae-oqa.test/'],
    ['gemini://Ⴀ.test/', 'gemini://xn--rkj.test/'],
    ['gemini://a\u3164b.test/', 'gemini://ab.test/'],
    ['gemini://straße。test。/', 'gemini://xn--strae-oqa.test/'],
    ['gemini://0x7F.1/', 'gemini://127.0.0.1/'],
    ['gemini://2130706433/', 'gemini://127.0.0.1/'],
    ['gemini://0177.0.0.01./', 'gemini://127.0.0.1/'],
    ['gemini://１２７.0.0.１/', 'gemini://127.0.0.1/'],
    ['gemini://[2001:DB8:0:0::0001]:1965', 'gemini://[2001:db8::1]/'],
    ['gemini://[::ffff:127.0.0.1]/', 'gemini://[::ffff:7f00:1]/'],
    ['gemini://a.test/%7euser/%41%2d', 'gemini://a.test/~user/A-'],
    ['gemini://a.test/x%2fy%2b+%00', 'gemini://a.test/x%2Fy%2B+%00'],
    ['gemini://a.test/100%/%zz/%4', 'gemini://a.test/100%25/%25zz/%254'],
    ['gemini://a.test/%%34%31', 'gemini://a.test/%2541'],
    ['gemini://a.test/ "<>[\\]^`{|}', 'gemini://a.test/%20%22%3C%3E%5B%5C%5D%5E%60%7B%7C%7D'],
    ["gemini://a.test/!$&'()*+,;=:@", "gemini://a.test/!$&'()*+,;=:@"],
    ['gemini://a.test/é🐺\ud800', 'gemini://a.test/%C3%A9%F0%9F%90%BA%EF%BF%BD'],
    ['gemini://a.test/x/%2E%2e/y', 'gemini://a.test/y'],
    ['gemini://a.test//x//../y/', 'gemini://a.test//x/y/'],
    ['gemini://a.test/x?/../é?%7e', 'gemini://a.test/x?/../%C3%A9?~'],
    ['gemini://a.test/x?', 'gemini://a.test/x?'],
    ['gemini://a.test?u@b.test', 'gemini://a.test/?u@b.test'],
  ])('writes %s as %s', (text, href) => {
    expect(parseUrl(text)?.href).toBe(href)
  })

  it.each([
    'https://a.test/',
    '//a.test/',
    'gemini:/x',
    'gemini:///x',
    'gemini://:1965/',
    'gemini://./',
    'gemini://a..test/',
    'gemini://a.test../',
    'gemini://a b.test/',
    'gemini://a.test\\b.test/',
    'gemini://a.test%2Fb.test/',
    'gemini://user@a.test/',
    'gemini://@a.test/',
    'gemini://a.test:1965@b.test/',
    'gemini://a.test:0/',
    'gemini://a.test:65536/',
    'gemini://a.test:port/',
    'gemini://256.0.0.1/',
    'gemini://::1/',
    'gemini://[::1/',
    'gemini://[1.2.3.4]/',
    'gemini://[fe80::1%25eth0]/',
    'gemini://a.test/\0',
    'gemini://a.test/\u0085',
    'gemini://a.test/#\x7f',
    `gemini://${'a'.repeat(64)}.test/`,
  ])('drops %j', (text) => {
    expect(parseUrl(text)).toBeNull()
  })

  it('counts the 1024 bytes on the canonical form', () => {
    const longest = 'gemini://a.test/'.padEnd(1024, 'x')
    expect(parseUrl(`${longest.replace('.test', '.test:1965')}#top`)?.href).toBe(longest)
    expect(parseUrl(`${longest}x`)).toBeNull()
    expect(parseUrl(`${longest.slice(0, -5)}é`)).toBeNull()
  })

  it.each([
    ['gemini://a.test/x?y', { capsule: 'a.test', host: 'a.test', port: 1965, path: '/x?y' }, null],
    ['gemini://10.0.0.1:70', { capsule: '10.0.0.1:70', host: '10.0.0.1', port: 70, path: '/' }, '10.0.0.1'],
    ['gemini://[::1]', { capsule: '[::1]', host: '[::1]', port: 1965, path: '/' }, '::1'],
    ['gemini://[::1]:1966', { capsule: '[::1]:1966', host: '[::1]', port: 1966, path: '/' }, '::1'],
  ])('splits %s', (text, parts, address) => {
    expect(parseUrl(text)).toMatchObject(parts)
    expect(addressOf(parts.host)).toBe(address)
  })

  it('takes an empty query for a query, and an escaped question mark for none', () => {
    expect(hasQuery(parseUrl('gemini://a.test/?'))).toBe(true)
    expect(hasQuery(parseUrl('gemini://a.test/%3F'))).toBe(false)
  })
})

describe('resolveLink', () => {
  it.each([
    ['g', '/b/c/g'],
    ['./g/', '/b/c/g/'],
    ['/g', '/g'],
    ['?y', '/b/c/d;p?y'],
    ['#s', '/b/c/d;p?q'],
    ['', '/b/c/d;p?q'],
    ['.', '/b/c/'],
    ['..', '/b/'],
    ['../../../g', '/g'],
    ['g/../h/.', '/b/c/h/'],
    ['..g/g..', '/b/c/..g/g..'],
    ['g?y/../x#s', '/b/c/g?y/../x'],
    ['/.//g', '//g'],
    ['2024:notes', '/b/c/2024:notes'],
    ['./mailto:x', '/b/c/mailto:x'],
    ['b.test/x', '/b/c/b.test/x'],
    ['\\\\b.test', '/b/c/%5C%5Cb.test'],
  ])('takes %j to %s', (reference, path) => {
    expect(resolveLink(reference, base)?.href).toBe(`gemini://a.test${path}`)
  })

  it('keeps the port for a path, but not for another host', () => {
    const offPort = parseUrl('gemini://a.test:1966/x?y/z')
    expect(resolveLink('z', offPort)?.href).toBe('gemini://a.test:1966/z')
    expect(resolveLink('//B.test', offPort)?.href).toBe('gemini://b.test/')
  })

  it.each(['mailto:a@b.test', 'titan://a.test/', 'gemini:g', 'notes:may.gmi', '//', '///g', 'g\rh'])(
    'drops %j',
    (reference) => {
      expect(resolveLink(reference, base)).toBeNull()
    },
  )
})

describe('parseTyped', () => {
  it.each([
    ['\ufeff  A.Test \r', 'gemini://a.test/'],
    ['a.test:1966/My page', 'gemini://a.test:1966/My%20page'],
    ['Gemini://café.test', 'gemini://xn--caf-dma.test/'],
    ['//a.test/x', 'gemini://a.test/x'],
    ['2001:db8::1', 'gemini://[2001:db8::1]/'],
    ['[::1]:1966', 'gemini://[::1]:1966/'],
    ['', undefined],
    ['/path', undefined],
    ['two words', undefined],
    ['https://a.test/', undefined],
    ['gemini:/a.test', undefined],
  ])('takes %j for %s', (text, href) => {
    expect(parseTyped(text)?.href).toBe(href)
  })
})

describe('redirectTarget', () => {
  it('resolves a target in Geminispace', () => {
    const url = parseUrl('gemini://a.test/b/my%20page')
    expect(redirectTarget('../my page', base)).toEqual({ href: url.href, url })
  })

  it('keeps one outside as it is', () => {
    expect(redirectTarget('https://Web.example/#x', base)).toEqual({ href: 'https://Web.example/#x', url: null })
  })

  it.each(['', 'gemini:///x', '/a\ufffdb', 'https://a.test/\0', `https://a.test/${'x'.repeat(1024)}`])(
    'refuses an unusable one (%#)',
    (meta) => {
      expect(redirectTarget(meta, base)).toBeNull()
    },
  )
})

describe('for any input', () => {
  const host = textOf('a', 'B', '.', '-', '_', '0', '0x', '7', 'é', 'ß', '。', 'xn--', '%41', '[', '::', ']', ':1965')
  const path = textOf('/', '.', '..', '%', '%2e', '%2F', '%25', '4', '1', 'a', '?', '#', ' ', 'é', '\ud800', '^', ':')
  const absolute = fc.tuple(host, path).map((parts) => `gemini://${parts.join('/')}`)

  it('a canonical URL is fit to send, and stays as it is', () => {
    const isStable = (reference) => {
      const url = resolveLink(reference, base)
      fc.pre(url !== null)
      expect(url.href).toMatch(/^gemini:\/\/[^/@]+\/(?:[\w.~!$&'()*+,;=:@/?-]|%[0-9A-F]{2})*$/)
      expect([parseUrl(url.href), parseTyped(url.href), urlAt(url.capsule, url.path)]).toEqual([url, url, url])
    }
    fc.assert(fc.property(fc.oneof(absolute, path), isStable), RUNS)
  })

  it('plain relative links resolve as the WHATWG parser has them', () => {
    const agrees = (segments) => {
      const reference = segments.join('/')
      expect(resolveLink(reference, base)?.path).toBe(new URL(reference, `https://a.test${base.path}`).pathname)
    }
    fc.assert(fc.property(fc.array(fc.constantFrom('.', '..', 'a', 'b.gmi', '...'), { minLength: 1 }), agrees), RUNS)
  })

  it('nothing throws', () => {
    const survives = (text) => {
      expect(() => [resolveLink(text, base), parseTyped(text), redirectTarget(text, base)]).not.toThrow()
    }
    fc.assert(fc.property(fc.oneof(host, path, absolute), survives), RUNS)
  })

  it.each(['a', 'a.', '1', '/', '../x', '%', 'é', ':', '[', ' x'])('the work is linear for a flood of %j', (piece) => {
    const flood = `${piece.repeat(HUGE)}!`
    expect([resolveLink(flood, base), resolveLink(`//${flood}`, base), parseTyped(flood)]).toEqual([null, null, null])
  })
})
