import { setFlagsFromString } from 'node:v8'

/**
 * V8 compiles a WebAssembly function at its first call, and optimises it once it has run a lot. Those that are first
 * called during `work` are never optimised.
 */
export async function unoptimised(work: () => Promise<unknown>): Promise<void> {
  // Only the function of this index may be, and that is an import.
  setFlagsFromString('--wasm-tier-up-filter=0')
  try {
    await work()
  } finally {
    setFlagsFromString('--wasm-tier-up-filter=-1')
  }
}
