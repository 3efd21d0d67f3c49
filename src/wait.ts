/** The result of `work`, or `fallback` once `ms` have passed. The work itself goes on. */
export function within<Result, Fallback>(
  ms: number,
  work: Promise<Result>,
  fallback: Fallback,
): Promise<Result | Fallback> {
  return new Promise((resolve, reject) => {
    const timer = setTimeout(resolve, ms, fallback).unref()
    void work.then(resolve, reject).finally(() => clearTimeout(timer))
  })
}

const callbacksBySignal = new WeakMap<AbortSignal, Set<() => void>>()

/**
 * Calls back when the signal aborts, and returns the way to call that off. Hundreds of fetches share one signal, and
 * an EventTarget searches its listeners at every change, so they share one listener too.
 */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = callbacksBySignal.get(signal) ?? new Set()
  if (callbacks.size === 0) {
    callbacksBySignal.set(signal, callbacks)
    signal.addEventListener('abort', callAll)
  }
  callbacks.add(callback)
  return () => {
    callbacks.delete(callback)
    if (callbacks.size === 0) signal.removeEventListener('abort', callAll)
  }
}

function callAll(this: AbortSignal): void {
  for (const callback of callbacksBySignal.get(this) ?? []) callback()
}
