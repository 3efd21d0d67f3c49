// V8 sizes its heap by the machine: on a large one, garbage may take five times as much as all that is in use. The
// flags that cap the heap work only on node's command line. Those that govern its growth can be set at any time.

import { PerformanceObserver } from 'node:perf_hooks'
import { getHeapSpaceStatistics, setFlagsFromString } from 'node:v8'

/** What Node 20 allows by itself. Node 24 would go on to 128 MB. */
const MAX_YOUNG_BYTES = 32 * 1024 * 1024

/** Has garbage collected as on a small machine, for the rest of the process. */
export function keepHeapSmall(): void {
  setFlagsFromString('--heap-growing-percent=50')
  // On a few cores, the helper threads use up more time than they save.
  setFlagsFromString('--no-parallel-scavenge')
  let factor = 2
  new PerformanceObserver(() => {
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space')
    const wanted = 2 * (young?.space_size ?? 0) > MAX_YOUNG_BYTES ? 1 : 2
    if (wanted !== factor) setFlagsFromString(`--semi-space-growth-factor=${wanted}`)
    factor = wanted
  }).observe({ type: 'gc' })
}
