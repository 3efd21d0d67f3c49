import { isDeepStrictEqual } from 'node:util'
import type { Clock } from '../../clock.ts'
import type { StoredRules } from '../../db/crawl/robots.ts'
import { NO_ROBOTS, type Robots } from '../../gemini/robots/parse.ts'
import { CAPSULE_SCOPE, type RulesByScope } from '../scope/verdict.ts'

export interface CachedFile extends Omit<StoredRules, 'age'> {
  readonly readAt: number
}

/** The robots.txt files of one leased capsule, and what of them has yet to be stored. */
export class RobotsCache {
  /** Null where the database has none. */
  readonly #files = new Map<string, CachedFile | null>()
  readonly #unsaved = new Map<string, { newlyRead: boolean; changed: boolean }>()

  readonly #clock: Clock

  constructor(clock: Clock, capsuleFile: StoredRules | null) {
    this.#clock = clock
    this.load(CAPSULE_SCOPE, capsuleFile)
  }

  readonly rulesOf: RulesByScope = (scope) => this.#files.get(scope)?.rules

  /** Undefined until `load` has been called for the scope. */
  get(scope: string): CachedFile | null | undefined {
    return this.#files.get(scope)
  }

  load(scope: string, stored: StoredRules | null): void {
    // Rules from the future, after a clock was set back, are of unknown age.
    const outdated = stored !== null && (stored.outdated || stored.age < -1000)
    this.#files.set(scope, stored && { ...stored, outdated, readAt: this.#clock.now() - stored.age })
  }

  replace(scope: string, rules: Robots, status: number): void {
    const changed = this.#unsaved.get(scope)?.changed || !isDeepStrictEqual(this.rulesOf(scope) ?? NO_ROBOTS, rules)
    this.#files.set(scope, { rules, status, readAt: this.#clock.now(), unused: true, outdated: false, chain: null })
    this.#unsaved.set(scope, { newlyRead: true, changed })
  }

  /** Keeps the redirects met so far for a later turn. The earlier rules stay on record, but cover no page. */
  suspend(scope: string, chain: readonly string[], status: number): void {
    const rules = this.rulesOf(scope) ?? NO_ROBOTS
    this.#files.set(scope, { rules, status, readAt: this.#clock.now(), unused: false, outdated: true, chain })
    this.#unsaved.set(scope, { newlyRead: true, changed: this.#unsaved.get(scope)?.changed ?? false })
  }

  /** From now on these files cover a page only while they are young enough. */
  markUsed(scopes: Iterable<string> = this.#files.keys()): void {
    for (const scope of scopes) {
      const file = this.#files.get(scope)
      if (!file?.unused) continue
      this.#files.set(scope, { ...file, unused: false })
      if (!this.#unsaved.has(scope)) this.#unsaved.set(scope, { newlyRead: false, changed: false })
    }
  }

  takeUnsaved(capsuleId: number) {
    const updates = [...this.#unsaved].flatMap(([scope, state]) => {
      const file = this.#files.get(scope)
      if (!file) return []
      const { rules, status, unused, chain } = file
      return [{ capsuleId, scope, rules, status, unused, chain, ...state }]
    })
    this.#unsaved.clear()
    return updates
  }
}
