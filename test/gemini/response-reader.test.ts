import { isUtf8 } from 'node:buffer'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { ResponseReader } from '../../src/gemini/client/response-reader.ts'
import { bytesOf, HUGE, RUNS } from './arbitraries.ts'

function read(packets: Buffer[], { maxSize = Infinity, wasCut = false } = {}) {
  const reader = new ResponseReader({ maxSize, bodyUse: () => 'keep' })
  let progress = 'more'
  for (const packet of packets) if (progress === 'more') progress = reader.add(packet)
  return { progress, response: reader.finish({ wasCut: wasCut || progress === 'too-large' }) }
}

const latin1 = (text) => Buffer.from(text, 'latin1')

describe('the header', () => {
  it('ends at the first LF, with or without a CR', () => {
    expect(read([latin1('20 text/plain\n\r\nx')]).response).toMatchObject({ size: 3, body: latin1('\r\nx') })
  })

  it('may fill 4096 bytes, and no more', () => {
    expect(read([latin1(`${'51 '.padEnd(4095, 'x')}\n`)]).response?.header.status).toBe(51)
    expect(read([latin1(`${'51 '.padEnd(4096, 'x')}\n`)]).progress).toBe('bad-header')
    expect(read([latin1('51 '.padEnd(4096, 'x'))]).progress).toBe('bad-header')
  })
})

describe('the encoding', () => {
  it.each([
    ['text/gemini', 'caf\xc3\xa9', false],
    ['text/gemini', 'caf\xe9 noir', true],
    ['text/gemini', 'caf\xc3', true],
    ['text/gemini', '\xed\xa0\x80', true],
    ['text/plain; charset=UTF8', '\xff', true],
    ['text/plain; charset=klingon', 'caf\xc3\xa9', false],
    ['text/plain; charset=klingon', '\xff', true],
    ['text/plain; charset=us-ascii', 'cafe', false],
    ['text/plain; charset=us-ascii', 'caf\xc3\xa9', true],
    ['text/plain; charset=iso-8859-1', 'caf\xe9\x81', false],
    ['text/plain; charset=shift_jis', '\x98\x54', false],
    ['text/plain; charset=shift_jis', '\x98', true],
    ['text/plain; charset=utf-16', '\xff\xfe\xd8\0', false],
    ['text/plain; charset=utf-16', '\xfe\xff\0\xd8', false],
    ['text/plain; charset=utf-16', '\xff\xfe\0\xd8a\0', true],
    ['image/png', '\xff', false],
  ])('of %s with the bytes %j is wrong: %s', (meta, body, wrongEncoding) => {
    expect(read([latin1(`20 ${meta}\r\n${body}`)]).response).toMatchObject({ wrongEncoding })
  })

  it.each([
    ['utf-8', '\xf0\x9f\x90', false],
    ['utf-8', '\xff\xf0\x9f', true],
    ['shift_jis', '\x98', false],
  ])('of a %s body cut after %j is wrong: %s', (charset, body, wrongEncoding) => {
    const { response } = read([latin1(`20 text/plain; charset=${charset}\r\n${body}`)], { wasCut: true })
    expect(response).toMatchObject({ wrongEncoding })
  })
})

describe('for any input', () => {
  const body = bytesOf('a', '\n', 'é', '€', '🐺', [0xf0, 0x9f], [0x80], [0xfe, 0xff], [0], [0x98, 0x54])
  const header = fc.constantFrom(
    ...['utf-8', 'us-ascii', 'utf-16', 'shift_jis', 'koi8-r'].map((charset) => `20 text/plain; charset=${charset}\r\n`),
    '51 Introuvable, désolé\n',
    '2',
  )
  const cuts = fc.uniqueArray(fc.nat(70), { maxLength: 40, size: 'max' }).map((list) => list.sort((a, b) => a - b))
  const split = (bytes, places) => [0, ...places].map((start, n) => bytes.subarray(start, places[n]))

  it('the way that bytes are split into packets changes nothing', () => {
    const isSame = (line, content, places, maxSize) => {
      const bytes = Buffer.concat([Buffer.from(line), content])
      expect(read(split(bytes, places), { maxSize })).toEqual(read([bytes], { maxSize }))
    }
    fc.assert(fc.property(header, body, cuts, fc.nat(40), isSame), RUNS)
  })

  it('the check in pieces agrees with isUtf8 on the whole', () => {
    const agrees = (content, places) => {
      expect(read([latin1('20\n'), ...split(content, places)]).response.wrongEncoding).toBe(!isUtf8(content))
    }
    fc.assert(fc.property(body, cuts, agrees), RUNS)
  })

  it('the work is linear in the number of packets', () => {
    const { response } = read([latin1('20\n'), ...Array(HUGE / 10).fill(Buffer.from('é'.repeat(50)))])
    expect(response).toMatchObject({ size: HUGE * 10, wrongEncoding: false })
  })
})
