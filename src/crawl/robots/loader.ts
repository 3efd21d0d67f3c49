import { systemClock } from '../../clock.ts'
import { findRules } from '../../db/crawl/robots.ts'
import { decodeText } from '../../gemini/charset.ts'
import { statusClass } from '../../gemini/header.ts'
import { CENSUS_AGENTS, findBan, lodgerScope } from '../../gemini/robots/match.ts'
import { NO_ROBOTS, parseRobots, type Robots, withoutHalfRule } from '../../gemini/robots/parse.ts'
import { type GeminiUrl, hasQuery, parseUrl, redirectTarget, urlAt } from '../../gemini/url.ts'
import {
  LODGER_SLOW_DOWNS,
  MAX_ROBOTS_NESTING,
  MAX_ROBOTS_REDIRECTS,
  MIN_ROBOTS_BYTES,
  ROUND_PATIENCE_SECONDS,
} from '../../limits.ts'
import { FIRST_BACK_OFF_SECONDS } from '../../politeness/delays.ts'
import type { Exchange, RunContext } from '../fetch/fetcher.ts'
import type { Pipeline } from '../pipeline.ts'
import type { LeasedCapsule } from '../schedule/leased-capsule.ts'
import { CAPSULE_SCOPE, findAnyBan, scopesOf } from '../scope/verdict.ts'
import type { Reading } from './cache.ts'

export type RulesState = 'ready' | 'private-address' | 'lodger-unavailable' | 'interrupted'

/** How a chain of requests for robots.txt ended. */
type Ending =
  | { readonly kind: 'rules'; readonly rules: Robots; readonly status: number }
  | { readonly kind: 'unavailable'; readonly status: number }
  /** The next hop is too long a wait away. */
  | { readonly kind: 'suspended'; readonly chain: readonly string[]; readonly status: number }
  | Exclude<Exchange, { kind: 'answer' }>

const STATUS_NO_ANSWER = 40
const isUnavailable = (status: number) => statusClass(status) === 4
const isFarOff = (line: LeasedCapsule) => line.readyAt - systemClock.now() > ROUND_PATIENCE_SECONDS * 1000
const NO_RULES_AFTER_REDIRECT = { kind: 'rules', rules: NO_ROBOTS, status: 30 } as const
const UNAVAILABLE = { kind: 'unavailable', status: STATUS_NO_ANSWER } as const

/** Keeps the robots.txt files of one line fresh enough. */
export class RobotsLoader {
  readonly #pipeline: Pipeline
  readonly #errand: RunContext
  readonly #line: LeasedCapsule
  /** How many readings of other capsules' files wait for this one, because they were redirected here. */
  readonly #nesting: number

  constructor(pipeline: Pipeline, errand: RunContext, line: LeasedCapsule, nesting = 0) {
    this.#pipeline = pipeline
    this.#errand = errand
    this.#line = line
    this.#nesting = nesting
  }

  /** Whether the file of this scope may be gone by at the line's next request. */
  covers(scope: string): boolean {
    const reading = this.#line.rules.get(scope)
    if (!reading || reading.outdated || isUnavailable(reading.status)) return false
    return reading.unused || this.#ageOf(reading) <= this.#pipeline.settings.robots.maxAge * 1000
  }

  /** `mayRequest` is asked before a file is read. */
  async ensure(scope: string, mayRequest: () => boolean): Promise<RulesState> {
    const { rules, lease } = this.#line
    if (rules.get(scope) === undefined) rules.load(scope, await findRules(this.#pipeline.db, lease.id, scope))
    if (this.covers(scope)) return 'ready'
    const last = rules.get(scope)
    if (last && isUnavailable(last.status) && !last.outdated && this.#ageOf(last) < FIRST_BACK_OFF_SECONDS * 1000) {
      return 'lodger-unavailable'
    }
    if (!mayRequest()) return 'interrupted'
    const chain = last?.chain ?? []
    const next = parseUrl(chain.at(-1) ?? '') ?? urlAt(lease.name, `${scope}robots.txt`)
    return this.#apply(scope, await this.#follow(scope, next, chain.slice(0, -1)))
  }

  #ageOf({ readAt }: Reading): number {
    return Math.max(systemClock.now(), this.#line.readyAt) - readAt
  }

  #apply(scope: string, ending: Ending): RulesState {
    const line = this.#line
    if (ending.kind === 'rules') {
      line.rules.replace(scope, ending.rules, ending.status)
      line.noteInOrder()
      return 'ready'
    }
    if (ending.kind === 'suspended') {
      line.rules.suspend(scope, ending.chain, ending.status)
      return 'interrupted'
    }
    if (ending.kind === 'private-address') return 'private-address'
    if (ending.kind === 'interrupted') return 'interrupted'
    if (ending.kind === 'slowed' && (scope === CAPSULE_SCOPE || line.slowDowns < LODGER_SLOW_DOWNS))
      return 'interrupted'
    // One lodger's broken file must not shut Lupa out of the whole host.
    if (scope !== CAPSULE_SCOPE && (ending.kind !== 'failed' || ending.reached)) {
      const status = ending.kind === 'unavailable' ? ending.status : STATUS_NO_ANSWER
      line.rules.replace(scope, line.rules.book(scope) ?? NO_ROBOTS, status)
      return 'lodger-unavailable'
    }
    // The owner may mend the redirect meanwhile, so a suspended reading starts afresh.
    if (line.rules.get(scope)?.chain) line.rules.suspend(scope, [], STATUS_NO_ANSWER)
    if (ending.kind === 'failed') line.noteUnreachable(ending.reason, this.#errand.observes)
    else line.backOff('robots-unavailable')
    return 'interrupted'
  }

  async #follow(scope: string, url: GeminiUrl, earlier: readonly string[]): Promise<Ending> {
    const isOwn = url.capsule === this.#line.lease.name
    if (earlier.length > 0 && !this.#mayFollow(scope, url)) return NO_RULES_AFTER_REDIRECT
    const exchange = isOwn ? await this.#request(this.#line, url) : await this.#requestElsewhere(url)
    if (exchange.kind !== 'answer') return exchange
    const { header, body, size, truncated } = exchange
    const { status } = header
    if (isUnavailable(status)) return { kind: 'unavailable', status }
    if (body) {
      const text = decodeText(body, header.charset)
      const rules = parseRobots(truncated ? withoutHalfRule(text, size >= MIN_ROBOTS_BYTES) : text)
      return { kind: 'rules', status, rules }
    }
    const target = statusClass(status) === 3 ? redirectTarget(header.meta, url)?.url : null
    const chain = [...earlier, url.href]
    const follows = target && chain.length <= MAX_ROBOTS_REDIRECTS && !chain.includes(target.href)
    if (!follows) return { kind: 'rules', rules: NO_ROBOTS, status }
    const mustWait = target.capsule === this.#line.lease.name && isFarOff(this.#line)
    return mustWait ? { kind: 'suspended', chain: [...chain, target.href], status } : this.#follow(scope, target, chain)
  }

  /** An owner may keep the file anywhere on their capsule. Neither a lodger nor a stranger can open its pages to Lupa. */
  #mayFollow(scope: string, target: GeminiUrl): boolean {
    if (this.#pipeline.presence.exclusions.covering(target)) return false
    if (target.capsule !== this.#line.lease.name) return !hasQuery(target)
    if (scope === CAPSULE_SCOPE) return true
    if (findBan(this.#line.rules.book(CAPSULE_SCOPE) ?? NO_ROBOTS, CENSUS_AGENTS, target.path)) return false
    const lodger = lodgerScope(target.path)
    return lodger === null ? !hasQuery(target) : lodger === scope || target.path === `${lodger}robots.txt`
  }

  #request(line: LeasedCapsule, url: GeminiUrl): Promise<Exchange> {
    const { requester, settings, presence } = this.#pipeline
    return requester.request(this.#errand, line, {
      url,
      maxSize: Math.max(settings.crawl.maxSize, MIN_ROBOTS_BYTES),
      // Whatever the type: many servers mislabel the file, and what is not text has no directives.
      keepsBody: ({ mediaType }) => mediaType !== null,
      isStillWanted: () => presence.vouchesFor(line) && !presence.exclusions.coversCapsule(url.capsule),
    })
  }

  /** A request to another capsule needs that one's lease, and the permission of its robots.txt files. */
  async #requestElsewhere(url: GeminiUrl): Promise<Exchange | Ending> {
    const scopes = scopesOf(url.path).filter((scope) => url.path !== `${scope}robots.txt`)
    const result = await this.#pipeline.lines.borrow(this.#errand, url, async (other): Promise<Exchange | Ending> => {
      const reader = new RobotsLoader(this.#pipeline, this.#errand, other, this.#nesting + 1)
      const mayRead = this.#nesting < MAX_ROBOTS_NESTING
      for (const scope of scopes) {
        if (isFarOff(other)) return UNAVAILABLE
        const state = await reader.ensure(scope, () => mayRead)
        if (state !== 'ready') return state === 'private-address' || !mayRead ? NO_RULES_AFTER_REDIRECT : UNAVAILABLE
        if (findAnyBan(other.rules.book, CENSUS_AGENTS, url.path)) return NO_RULES_AFTER_REDIRECT
      }
      if (isFarOff(other)) return UNAVAILABLE
      other.rules.markUsed(scopes)
      return this.#request(other, url)
    })
    if (this.#errand.signal.aborted || this.#pipeline.lookout.isOffline) return { kind: 'interrupted' }
    if (result?.kind === 'private-address') return NO_RULES_AFTER_REDIRECT
    return result?.kind === 'answer' || result?.kind === 'rules' ? result : UNAVAILABLE
  }
}
