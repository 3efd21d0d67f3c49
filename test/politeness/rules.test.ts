import { expect, test } from 'vitest'
import { addressGuard, networkOf } from '../../src/gemini/network.ts'
import { backOff, capsuleDelay, slowDownPause } from '../../src/politeness/delays.ts'
import { domainFacts } from '../../src/politeness/domain.ts'

const NOT_PUBLIC = `0.0.0.0 0.1.2.3 10.0.0.1 100.64.0.1 127.0.0.1 169.254.1.1 172.16.0.1 172.31.255.255 192.0.0.8 192.0.2.1
  192.88.99.1 192.168.1.1 198.18.0.1 198.51.100.1 203.0.113.1 224.0.0.1 240.0.0.1 255.255.255.255 0x7f.1 2130706433
  :: ::1 ::1.2.3.4 ::7f00:1 ::ffff:10.0.0.1 ::ffff:7f00:1 64:ff9b::a00:1 64:ff9b:1::1 100::1 2001::1 2001:db8::1 2002:a00:1::1
  3fff::1 4000::1 fc00::1 fd12::1 fe80::1 fe80::1%lo fec0::1 ff02::1 nonsense`

test.each(NOT_PUBLIC.split(/\s+/))('%s is not public', (address) => {
  expect(addressGuard([])(address)).toBe(false)
})

test.each(['1.2.3.4', '100.128.0.1', '172.32.0.1', '::ffff:1.2.3.4', '2a00:1::1'])('%s is public', (address) => {
  expect(addressGuard([])(address)).toBe(true)
})

test('allow-private opens its ranges and no others', () => {
  const addresses = ['127.8.0.1', '::ffff:127.15.0.1', 'fd00::1', '127.16.0.1', 'fc00::1']
  expect(addresses.map(addressGuard(['127.8.0.0/13', 'fd00::/8']))).toEqual([true, true, true, false, false])
})

test('addresses and names are grouped as machines are', () => {
  expect(['2a00:1:2:3:4::5', '::ffff:1.2.3.4'].map(networkOf)).toEqual(['2a00:1:2:3::/64', '1.2.3.4'])
  expect(domainFacts('a.b.example.co.uk', null)).toEqual({
    domain: 'example.co.uk',
    tld: 'uk',
    domainKey: 'example.co.uk',
  })
  expect(domainFacts('someone.duckdns.org', null).domainKey).toBe('duckdns.org')
  expect(domainFacts('1.2.3.4', '1.2.3.4')).toEqual({ domain: null, tld: null, domainKey: '1.2.3.4' })
})

test('pauses and delays grow as documented, and stay bounded', () => {
  expect([1, 2, 8, 9, 1000].map((failures) => backOff(failures) / 3600)).toEqual([1, 2, 128, 168, 168])
  const metas = ['30', ' 1.5 ', '60 seconds', '', 'Slow down', '-5', '2 many requests']
  expect(metas.map((meta) => slowDownPause(meta, 2))).toEqual([30, 1.5, 60, 600, 600, 600, 600])
  const sentences = ['Wait 3600 seconds', 'Retry in 20 min.', '2 Hours', 'Over 5 requests in 10s', 'Error 1234']
  expect(sentences.map((meta) => slowDownPause(meta, 1))).toEqual([3600, 1200, 7200, 300, 300])
  expect([capsuleDelay(2.5, 1, 0), capsuleDelay(2.5, 10, 0), capsuleDelay(2.5, 0, 2), capsuleDelay(0, 0, 1)]).toEqual([
    2.5, 10, 10, 1,
  ])
  expect([capsuleDelay(2.5, 0, 14), capsuleDelay(2.5, 7200, 3)]).toEqual([3600, 7200])
})
