/** A clock that moves only when told to. Whatever a timer sets going has come to rest before the next one fires. */
export function manualClock() {
  let now = 1e6
  const timers = new Set()
  const settle = () => new Promise(setImmediate)
  return {
    now: () => now,
    after(milliseconds, action) {
      const timer = { at: now + milliseconds, action }
      timers.add(timer)
      return () => timers.delete(timer)
    },
    async advance(milliseconds) {
      const end = now + milliseconds
      for (;;) {
        await settle()
        const [next] = [...timers].filter(({ at }) => at <= end).sort((a, b) => a.at - b.at)
        now = next?.at ?? end
        if (!next) return
        timers.delete(next)
        next.action()
      }
    },
  }
}
