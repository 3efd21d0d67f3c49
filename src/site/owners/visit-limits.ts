import { addressOf } from '../../gemini/host.ts'
import { networkOf } from '../../gemini/network.ts'
import { lodgerScope } from '../../gemini/robots/match.ts'
import type { GeminiUrl } from '../../gemini/url.ts'
import { domainFacts } from '../../politeness/domain.ts'
import { Allowance } from '../allowance.ts'

/** For submissions and rechecks together. The last bounds what visitors can add to the database. */
export const VISIT_QUOTAS = {
  client: { burst: 20, refillSeconds: 180 },
  target: { burst: 6, refillSeconds: 600 },
  domain: { burst: 30, refillSeconds: 300 },
  everyone: { burst: 300, refillSeconds: 12 },
}

/** Loopback is limited too: behind a forward, every visitor comes from there. */
export class VisitLimits {
  readonly #client = new Allowance(VISIT_QUOTAS.client)
  readonly #target = new Allowance(VISIT_QUOTAS.target)
  readonly #domain = new Allowance(VISIT_QUOTAS.domain)
  readonly #everyone = new Allowance(VISIT_QUOTAS.everyone)

  /** Counts the request and gives 0, or counts nothing and gives the seconds until it would pass. */
  take(clientAddress: string, url: GeminiUrl): number {
    const charges: [Allowance, string][] = [
      [this.#client, networkOf(clientAddress)],
      // By host, since ports are free to invent. Lodgers do not use up each other's turns.
      [this.#target, url.host + (lodgerScope(url.path) ?? '/')],
      [this.#domain, domainFacts(url.host, addressOf(url.host)).domainKey],
      [this.#everyone, ''],
    ]
    const wait = Math.max(...charges.map(([allowance, key]) => allowance.wait(key)))
    if (wait === 0) for (const [allowance, key] of charges) allowance.spend(key)
    return wait
  }
}
