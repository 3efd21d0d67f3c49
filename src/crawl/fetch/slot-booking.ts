import type { Clock } from '../../clock.ts'
import { lockSlots, saveSlots } from '../../db/crawl/rate-slots.ts'
import type { Database } from '../../db/queryable.ts'
import { type Bookings, bookSlots, type Limit } from '../../politeness/slots.ts'

const MAX_LEAD_MS = 500

/** Books slots by the database's clock, which all processes quota, and gives them in this process's own. */
export function slotBooker(db: Database, clock: Clock): (wishes: readonly (readonly Limit[])[]) => Promise<Bookings> {
  let lead = 0
  return async (wishes) => {
    const { bookings, offset, readAt } = await db.transaction(async (tx) => {
      const { now, states } = await lockSlots(
        tx,
        wishes.flat().map(({ key }) => key),
      )
      // Taken on receipt, so that a slot can only come out a little late, never early.
      const readAt = clock.now()
      const bookings = bookSlots(states, wishes, now, lead)
      await saveSlots(tx, [...states.values()], [...states.keys()])
      return { bookings, readAt, offset: readAt - now }
    })
    lead = Math.min(clock.now() - readAt, MAX_LEAD_MS)
    return {
      starts: bookings.starts.map((start) => (start === null ? null : start + offset)),
      keys: new Map(
        Array.from(bookings.keys, ([key, { freeAt, interval }]) => [key, { freeAt: freeAt + offset, interval }]),
      ),
    }
  }
}
