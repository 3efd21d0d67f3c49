import type { Clock } from '../clock.ts'
import { type Bookings, HORIZON, type Limit, slotsPerBooking } from './slots.ts'

interface RateLimiterOptions {
  readonly clock: Clock
  readonly connections: number
  /** Milliseconds for which nothing starts after a request has ended. */
  rest(): number
  /** While this is false nothing starts. Call `review` when it turns true. */
  isOpen(): boolean
  /** Books among all processes, in this gate's time. Null if that cannot be done just now. */
  book(wishes: readonly (readonly Limit[])[]): Promise<Bookings | null>
}

interface Passage {
  readonly limits: readonly Limit[]
  readonly notBefore: number
  /** Whose request this is. Its tickets are withdrawn together. */
  readonly owner: object
  /** Goes to the front of the queue. */
  readonly ahead?: boolean
}

interface Lane {
  interval: number
  /** When it is worth asking for another booking. */
  askAt: number
  /** Slots left over from a booking that covered several. */
  credit: number
  startAt: number
}

interface Ticket extends Passage {
  readonly lanes: readonly Lane[]
  readonly settle: (admitted: boolean) => void
  /** A ticket that is booking or booked has a connection set aside. */
  stage: 'waiting' | 'booking' | 'booked'
  slotAt: number
  /** How late it may start before it could crowd another process's slot. */
  leeway: number
  misses: number
}

const RETRY_BOOKING_AFTER = 1000
const MISSES_BEFORE_LENIENCE = 3
const MAX_TIMER_MS = 60_000
const QUEUE_SPAN = 2000
const IDLE_LANES_KEPT = 20_000

/** Lets requests start in the order in which they came, as far as connections and every limit allow. One timer serves all. */
export class RateLimiter {
  readonly #options: RateLimiterOptions
  #tickets = new Set<Ticket>()
  readonly #lanes = new Map<string, Lane>()
  #running = 0
  #setAside = 0
  #booking = false
  #restUntil = 0
  #timer: { at: number; cancel(): void } | null = null

  constructor(options: RateLimiterOptions) {
    this.#options = options
  }

  get connections(): number {
    return this.#options.connections
  }

  /** True when the request may start, and `leave` must then follow it. False if it was withdrawn. */
  enter(passage: Passage): Promise<boolean> {
    if (this.#lanes.size > IDLE_LANES_KEPT) this.#dropIdleLanes()
    const lanes = passage.limits.map((limit) => this.#laneOf(limit))
    return new Promise((settle) => {
      const ticket: Ticket = { ...passage, lanes, settle, stage: 'waiting', slotAt: 0, leeway: 0, misses: 0 }
      if (passage.ahead) this.#tickets = new Set([ticket, ...this.#tickets])
      else this.#tickets.add(ticket)
      this.review()
    })
  }

  leave(): void {
    this.#running -= 1
    this.#restUntil = this.#options.clock.now() + this.#options.rest()
    this.review()
  }

  withdraw(owner: object): void {
    for (const ticket of this.#tickets) if (ticket.owner === owner) this.#dismiss(ticket, false)
    this.review()
  }

  /** How many of an owner's requests politeness holds up, the keys that have a queue, and those where it is long enough. */
  survey(owner: object): { heldUp: number; busyKeys: string[]; crowdedKeys: string[] } {
    const now = this.#options.clock.now()
    const queued = new Map<string, number>()
    let heldUp = 0
    for (const ticket of this.#tickets) {
      if (ticket.owner !== owner || ticket.stage !== 'waiting' || this.#askTime(ticket) <= now) continue
      heldUp += 1
      if (ticket.notBefore > now) continue
      for (const { key } of ticket.limits) queued.set(key, (queued.get(key) ?? 0) + 1)
    }
    const isCrowded = ([key, count]: [string, number]) =>
      count >= Math.max(2, QUEUE_SPAN / (this.#lanes.get(key)?.interval ?? QUEUE_SPAN))
    return { heldUp, busyKeys: [...queued.keys()], crowdedKeys: [...queued].filter(isCrowded).map(([key]) => key) }
  }

  review(): void {
    const { clock, connections, isOpen } = this.#options
    if (!isOpen()) return
    const now = clock.now()
    const asking: Ticket[] = []
    let wakeAt = Number.POSITIVE_INFINITY
    for (const ticket of this.#tickets) {
      const full = this.#running + this.#setAside >= connections
      if (full && this.#setAside === 0) break
      if (ticket.stage === 'booking' || (full && ticket.stage === 'waiting')) continue
      const at = ticket.stage === 'booked' ? this.#startTime(ticket) : this.#askTime(ticket)
      if (at > now) wakeAt = Math.min(wakeAt, at)
      else if (ticket.stage === 'booked' && now - ticket.slotAt > ticket.leeway) {
        this.#requeue(ticket)
        ticket.misses += 1
        wakeAt = now
      } else if (ticket.stage === 'booked') this.#start(ticket, now)
      else if (ticket.lanes.every(({ credit }) => credit > 0)) {
        for (const lane of ticket.lanes) lane.credit -= 1
        this.#start(ticket, now)
      } else if (!this.#booking) asking.push(this.#prepareBooking(ticket, now))
    }
    if (asking.length > 0) void this.#book(asking)
    this.#wakeAt(wakeAt, now)
  }

  #askTime(ticket: Ticket): number {
    let at = Math.max(ticket.notBefore, this.#restUntil)
    for (const lane of ticket.lanes) at = Math.max(at, lane.credit > 0 ? lane.startAt : lane.askAt)
    return at
  }

  #startTime(ticket: Ticket): number {
    return Math.max(ticket.slotAt, ...ticket.lanes.map(({ startAt }) => startAt))
  }

  #start(ticket: Ticket, now: number): void {
    // A little under the interval, so that one late timer does not make all later slots late too.
    for (const lane of ticket.lanes) lane.startAt = Math.max(lane.startAt, now - 1) + lane.interval * 0.95
    this.#running += 1
    this.#dismiss(ticket, true)
  }

  #dismiss(ticket: Ticket, admitted: boolean): void {
    this.#requeue(ticket)
    this.#tickets.delete(ticket)
    ticket.settle(admitted)
  }

  #requeue(ticket: Ticket): void {
    if (ticket.stage !== 'waiting') this.#setAside -= 1
    ticket.stage = 'waiting'
  }

  #prepareBooking(ticket: Ticket, now: number): Ticket {
    ticket.stage = 'booking'
    this.#setAside += 1
    for (const lane of ticket.lanes) {
      if (lane.credit > 0) continue
      const givesCredit = slotsPerBooking(lane.interval) > 1
      lane.askAt = givesCredit ? Number.POSITIVE_INFINITY : Math.max(lane.askAt, now - HORIZON) + lane.interval
    }
    return ticket
  }

  async #book(tickets: readonly Ticket[]): Promise<void> {
    this.#booking = true
    const wishes = tickets.map(({ limits }) => limits.filter((limit) => !this.#spendCredit(limit)))
    const bookings = await this.#options.book(wishes)
    const retryAt = this.#options.clock.now() + RETRY_BOOKING_AFTER
    for (const limit of wishes.flat()) {
      const lane = this.#laneOf(limit)
      const key = bookings?.keys.get(limit.key)
      lane.interval = key?.interval ?? lane.interval
      // Processes that want the same slot ask at random moments, and so win it equally often.
      lane.askAt = key ? key.freeAt - HORIZON * (0.3 + 0.7 * Math.random()) : retryAt
    }
    for (const [n, ticket] of tickets.entries())
      this.#applyBooking(ticket, wishes[n] ?? [], bookings?.starts[n] ?? null)
    this.#booking = false
    this.review()
  }

  #spendCredit(limit: Limit): boolean {
    const lane = this.#laneOf(limit)
    if (lane.credit === 0) return false
    lane.credit -= 1
    return true
  }

  #applyBooking(ticket: Ticket, booked: readonly Limit[], start: number | null): void {
    if (ticket.stage !== 'booking') return
    if (start === null) {
      this.#requeue(ticket)
      return
    }
    let leeway = Number.POSITIVE_INFINITY
    for (const lane of booked.map((limit) => this.#laneOf(limit))) {
      lane.credit += slotsPerBooking(lane.interval) - 1
      if (lane.credit === 0) leeway = Math.min(leeway, Math.max(HORIZON, lane.interval / 4))
    }
    // The leeway grows after several misses, so that an overloaded process still gets through.
    Object.assign(ticket, {
      stage: 'booked',
      slotAt: start,
      leeway: leeway * 2 ** Math.max(0, ticket.misses - MISSES_BEFORE_LENIENCE),
    })
  }

  #wakeAt(at: number, now: number): void {
    if (this.#timer && this.#timer.at <= at && this.#tickets.size > 0) return
    this.#timer?.cancel()
    this.#timer = null
    if (at === Number.POSITIVE_INFINITY) return
    const cancel = this.#options.clock.after(Math.min(Math.ceil(at - now), MAX_TIMER_MS), () => {
      this.#timer = null
      this.review()
    })
    this.#timer = { at, cancel }
  }

  #laneOf({ key, rate }: Limit): Lane {
    let lane = this.#lanes.get(key)
    if (!lane) {
      lane = { interval: 1000 / rate, askAt: Number.NEGATIVE_INFINITY, credit: 0, startAt: Number.NEGATIVE_INFINITY }
      this.#lanes.set(key, lane)
    }
    return lane
  }

  #dropIdleLanes(): void {
    const inUse = new Set([...this.#tickets].flatMap(({ lanes }) => lanes))
    for (const [key, lane] of this.#lanes) if (!inUse.has(lane)) this.#lanes.delete(key)
  }
}
