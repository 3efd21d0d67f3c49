import type { UrlState } from '../../db/listing/capsule.ts'
import { isFailure, REASONS, type Reason } from '../../reasons.ts'
import { statusName } from '../statistics/names.ts'

export function describeFailure(reason: Reason | null): string {
  if (reason === null) return 'the visit fails'
  return isFailure(reason) ? REASONS[reason].cause : REASONS[reason].label
}

export function describeState({ outcome, reason, status }: UrlState): string {
  if (reason !== null) return `${outcome}: ${describeFailure(reason)}`
  return status === null ? 'not fetched yet' : `status ${statusName(String(status))}`
}
