import { CAPSULE_SCOPE, findAnyBan, NAMING_AGENTS, type RulesByScope } from '../../crawl/scope/verdict.ts'
import type { CapsuleProfile, RobotsReading, UrlState } from '../../db/listing/capsule.ts'
import { statusClass } from '../../gemini/header.ts'
import type { Ban } from '../../gemini/robots/match.ts'
import { isFailure, REASONS, type Reason } from '../../reasons.ts'
import { statusName } from '../statistics/names.ts'

/** Whether a capsule is listed, and why. templates/listing/verdict.hbs has the sentence for each kind. */
export type ListingStatus =
  | { readonly withheld: true; readonly kind: 'excluded' }
  | { readonly withheld: true; readonly kind: 'opted-out'; readonly ban: Ban | null; readonly scope: string }
  | { readonly withheld: false; readonly kind: 'failing' | 'unreachable'; readonly cause: string }
  | { readonly withheld: false; readonly kind: 'lodger-postponed' | 'lodger-absent'; readonly scope: string }
  | { readonly withheld: false; readonly kind: 'listed' | 'waiting' | 'private' | 'refusing' | 'silent' | 'gone' }

/** Only a lodger's file is stored after a failure. That of a capsule pauses the capsule instead. */
export function isUnreadable({ status }: RobotsReading): boolean {
  return statusClass(status) === 4
}

/** `scope` is `/`, or a lodger's home. The operator may have excluded the latter alone. */
export function listingStatusOf(capsule: CapsuleProfile, scope: string, isScopeExcluded: boolean): ListingStatus {
  if (capsule.excluded || isScopeExcluded) return { withheld: true, kind: 'excluded' }
  const book: RulesByScope = (file) => (file === CAPSULE_SCOPE ? capsule.robots : capsule.lodgerRobots)?.rules
  const ban = findAnyBan(book, NAMING_AGENTS, capsule.optedOut ? CAPSULE_SCOPE : scope)
  if (capsule.optedOut || ban) return { withheld: true, kind: 'opted-out', ban, scope: ban?.scope ?? CAPSULE_SCOPE }

  const cause = obstacleOf(capsule)
  if (cause !== null) return { withheld: false, kind: capsule.listed ? 'failing' : 'unreachable', cause }
  if (capsule.listed && scope !== CAPSULE_SCOPE) {
    const { lodgerRobots, lodgerWorks } = capsule
    if (lodgerRobots && isUnreadable(lodgerRobots)) return { withheld: false, kind: 'lodger-postponed', scope }
    if (!lodgerWorks) return { withheld: false, kind: 'lodger-absent', scope }
  }
  return { withheld: false, kind: plainKindOf(capsule) }
}

function obstacleOf({ pauseReason, failedAtRobots, known, listed, root }: CapsuleProfile): string | null {
  if (!known) return null
  const isBackingOff = pauseReason !== null && pauseReason !== 'slow-down'
  const reason = isBackingOff ? pauseReason : !listed && root?.outcome === 'failed' ? root.reason : null
  return (
    reason && describeFailure(reason) + (failedAtRobots && isFailure(reason) ? ' when Lupa asked for robots.txt' : '')
  )
}

function plainKindOf({ listed, known, root, robots, lastAnswerAt }: CapsuleProfile) {
  if (listed) return 'listed'
  if (!known) return 'gone'
  if (root?.reason === 'private-address') return 'private'
  if (root?.status === 53 || robots?.status === 53) return 'refusing'
  return lastAnswerAt === null ? 'waiting' : 'silent'
}

function describeFailure(reason: Reason | null): string {
  if (reason === null) return 'the visit fails'
  return isFailure(reason) ? REASONS[reason].cause : REASONS[reason].label
}

export function describeState({ outcome, reason, status }: UrlState): string {
  if (reason !== null) return `${outcome}: ${describeFailure(reason)}`
  return status === null ? 'not fetched yet' : `status ${statusName(String(status))}`
}
