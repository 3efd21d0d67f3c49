import type { Clock } from '../../clock.ts'
import { addressOf } from '../../gemini/host.ts'
import { networkOf } from '../../gemini/network.ts'
import { MAX_ADDRESSES_TRIED } from '../../limits.ts'
import type { LeasedCapsule } from '../schedule/leased-capsule.ts'
import type { OutageDetector } from '../schedule/outage-detector.ts'
import { INTERRUPTED, type Interrupted, type RunContext } from '../schedule/turn.ts'
import { type Skipped, skipped } from '../scope/verdict.ts'
import type { NameResolver } from './dns.ts'

interface CapsuleResolverOptions {
  readonly dns: Pick<NameResolver, 'resolve'>
  readonly outages: OutageDetector
  readonly clock: Clock
  isAllowed(address: string): boolean
}

/** Gives a capsule its routes: the vetted addresses, which alone are ever connected to. */
export class CapsuleResolver {
  readonly #options: CapsuleResolverOptions

  constructor(options: CapsuleResolverOptions) {
    this.#options = options
  }

  /** Null if there is a route. A name that does not resolve makes the capsule back off. */
  async resolve(capsule: LeasedCapsule, run: RunContext): Promise<Skipped | Interrupted | null> {
    if (capsule.state.resolvedAt === null) {
      const addresses = await this.#lookUp(capsule, run)
      if (addresses === null) return INTERRUPTED
      capsule.apply({ kind: 'resolved', addresses })
    }
    if (capsule.state.routes === null) {
      const allowed = capsule.state.addresses.filter(this.#options.isAllowed).slice(0, MAX_ADDRESSES_TRIED)
      capsule.apply({ kind: 'vetted', routes: allowed.map((address) => ({ address, network: networkOf(address) })) })
    }
    return capsule.state.routes?.length ? null : skipped('private-address')
  }

  async #lookUp(capsule: LeasedCapsule, { signal, recordsContact }: RunContext): Promise<readonly string[] | null> {
    const { dns, outages, clock } = this.#options
    const { id, host } = capsule.lease
    const literal = addressOf(host)
    if (literal !== null) return [literal]
    if (outages.holdsCrawl || capsule.state.pause) return null
    const startedAt = clock.now()
    const resolution = await outages.during('resolver', () => dns.resolve(host, signal))
    if (resolution.kind === 'unsure') {
      const silence = {
        capsuleId: id,
        startedAt,
        witness: capsule.witness,
        isLocal: resolution.code === 'ECONNREFUSED',
      }
      if (!(await outages.isCapsulesFault('resolver', silence, signal))) return null
    } else outages.noteLife('resolver')
    if (resolution.kind === 'found') return resolution.addresses
    capsule.apply({ kind: 'unreachable', reason: 'dns', recordsContact })
    return null
  }
}
