// Several limiters share one table of slots, as processes share the database, on a simulated clock.
import { afterEach, beforeEach, expect, test, vi } from 'vitest'
import { RateLimiter } from '../../src/politeness/rate-limiter.ts'
import { bookSlots } from '../../src/politeness/slots.ts'

beforeEach(() => {
  vi.useFakeTimers({ now: 1e9 })
  let seed = 7
  vi.spyOn(Math, 'random').mockImplementation(() => {
    seed = (seed * 48_271) % 2_147_483_647
    return seed / 2_147_483_647
  })
})
afterEach(() => {
  vi.useRealTimers()
  vi.restoreAllMocks()
})

const sleep = (ms) => new Promise((resume) => setTimeout(resume, ms))
const limit = (key, rate, ceiling = rate) => ({ key, rate, ceiling })

function simulation() {
  const states = new Map()
  const starts = []
  const counts = { bookings: 0, mostRunning: 0, running: 0 }
  const clock = {
    now: () => Date.now(),
    after(ms, action) {
      const timer = setTimeout(action, ms)
      return () => clearTimeout(timer)
    },
  }
  function process({ connections = 10, latency = () => 2 } = {}) {
    async function book(wishes) {
      counts.bookings += 1
      for (const { key } of wishes.flat()) {
        if (!states.has(key)) states.set(key, { freeAt: 0, bookedAt: 0, doublings: 0, busySince: 0, calmAt: 0 })
      }
      const bookings = bookSlots(states, wishes, Date.now(), 2)
      await sleep(latency())
      return bookings
    }
    const limiter = new RateLimiter({ clock, connections, book, rest: () => 0, isOpen: () => true })
    /** Keeps one request after another going. */
    async function client(name, limits, { delayMs = 0, goesFirst = false } = {}) {
      while (await limiter.acquire({ limits, notBefore: Date.now() + delayMs, owner: limiter, goesFirst })) {
        starts.push({ name, at: Date.now() - 1e9 })
        counts.mostRunning = Math.max(counts.mostRunning, ++counts.running)
        await sleep(30)
        counts.running -= 1
        limiter.release()
      }
    }
    return { limiter, client: (name, ...limits) => void client(name, limits), pacedClient: client }
  }
  const timesOf = (pattern) => starts.filter(({ name }) => pattern.test(name)).map(({ at }) => at)
  return { process, timesOf, counts }
}

const shortestGap = (times) => Math.min(...times.slice(1).map((at, n) => at - times[n]))

test('three processes space one key evenly, use all of it, and share it', async () => {
  const { process, timesOf } = simulation()
  for (const name of ['a', 'b', 'c']) {
    const { client } = process()
    for (let n = 0; n < 3; n++) client(name, limit('domain', 4))
  }
  await vi.advanceTimersByTimeAsync(60_000)
  expect(timesOf(/./)).toHaveLength(240)
  expect(shortestGap(timesOf(/./))).toBeGreaterThanOrEqual(245)
  for (const name of [/a/, /b/, /c/]) expect(timesOf(name).length).toBeGreaterThan(40)
})

test('a request keeps both of its limits, and a slow domain wastes little of its address', async () => {
  const { process, timesOf } = simulation()
  const { client } = process()
  client('slow', limit('slow', 1), limit('address', 10))
  for (let n = 0; n < 5; n++) client('other', limit(`other${n}`, 100), limit('address', 10))
  await vi.advanceTimersByTimeAsync(30_000)
  expect(shortestGap(timesOf(/slow/))).toBeGreaterThanOrEqual(995)
  expect(shortestGap(timesOf(/./))).toBeGreaterThanOrEqual(95)
  expect(timesOf(/slow/).length).toBeGreaterThanOrEqual(25)
  expect(timesOf(/./).length).toBeGreaterThanOrEqual(290)
})

test('one who goes first keeps its own pace on a busy key, and leaves the others the rest', async () => {
  const { process, timesOf } = simulation()
  const { pacedClient } = process()
  for (let n = 0; n < 12; n++) void pacedClient(`small${n}`, [limit('domain', 4)], { delayMs: 1000 })
  void pacedClient('large', [limit('domain', 4)], { delayMs: 1000, goesFirst: true })
  await vi.advanceTimersByTimeAsync(60_000)
  // An equal share would be 18 requests, and its delay allows 58.
  expect(timesOf(/large/).length).toBeGreaterThanOrEqual(45)
  expect(timesOf(/./).length).toBeGreaterThanOrEqual(235)
  expect(shortestGap(timesOf(/./))).toBeGreaterThanOrEqual(245)
  for (let n = 0; n < 12; n++) expect(timesOf(new RegExp(`small${n}$`)).length).toBeGreaterThan(12)
})

test("a slot whose booking arrives late is given up rather than used beside another's", async () => {
  const { process, timesOf } = simulation()
  let bookings = 0
  process({ latency: () => (++bookings % 4 === 1 ? 990 : 2) }).client('stalling', limit('domain', 1))
  process().client('prompt', limit('domain', 1))
  await vi.advanceTimersByTimeAsync(60_000)
  expect(timesOf(/stalling/).length).toBeGreaterThan(5)
  expect(shortestGap(timesOf(/./))).toBeGreaterThanOrEqual(750)
})

test('a very high rate is bounded by the connections, and costs few bookings', async () => {
  const { process, timesOf, counts } = simulation()
  const { client } = process({ connections: 5 })
  for (let n = 0; n < 20; n++) client(`c${n}`, limit('domain', 100_000))
  await vi.advanceTimersByTimeAsync(3010)
  expect(counts).toMatchObject({ mostRunning: 5, bookings: 1 })
  expect(timesOf(/./).length).toBeGreaterThanOrEqual(495)
})

test('requests that are free to go start eight in a tick, in order, until the connections are used', async () => {
  const { process, timesOf } = simulation()
  const { client } = process({ connections: 18 })
  for (let n = 0; n < 30; n++) client(`c${n}`, limit(`domain${n}`, 100_000))
  await vi.advanceTimersByTimeAsync(25)
  const startsByTick = new Map()
  for (const at of timesOf(/./)) startsByTick.set(at, (startsByTick.get(at) ?? 0) + 1)
  expect(Math.max(...startsByTick.values())).toBe(8)
  expect(timesOf(/^c(\d|1[0-7])$/)).toHaveLength(18)
  expect(timesOf(/./)).toHaveLength(18)
})

test('a lasting backlog doubles the rate up to the ceiling, and a light load does not', async () => {
  const { process, timesOf } = simulation()
  const { client } = process()
  for (let n = 0; n < 4; n++) client('busy', limit('busy', 1, 6))
  client('light', limit('light', 1, 6), limit('elsewhere', 0.5))
  await vi.advanceTimersByTimeAsync(60_000)
  const rateAt = (second) => timesOf(/busy/).filter((at) => at >= second * 1000 && at < (second + 5) * 1000).length / 5
  expect([2, 13, 24, 35, 50].map(rateAt)).toEqual([1, 2, 4, 6, 6])
  expect(timesOf(/light/)).toHaveLength(30)
})

test('a pause of weeks overflows no timer, and withdrawing ends the wait', async () => {
  const { limiter } = simulation().process()
  const owner = {}
  const entering = limiter.acquire({ limits: [limit('domain', 1)], notBefore: Date.now() + 28 * 86_400_000, owner })
  await vi.advanceTimersByTimeAsync(600_000)
  expect(limiter.backlog(owner)).toEqual({ heldUp: 1, busyKeys: [], crowdedKeys: [] })
  limiter.withdraw(owner)
  expect(await entering).toBe(false)
  expect(vi.getTimerCount()).toBe(0)
})
