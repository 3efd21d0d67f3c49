import { underPrefix } from '../census/urls.ts'
import type { Queryable, Slice } from '../queryable.ts'
import type { UrlState } from './capsule.ts'
import { isBroken, type Part, shownUrl, sliceValues } from './urls.ts'

interface Backlink {
  readonly from: string
  readonly toPath: string
}

/** With the state of its target. */
interface DeadLink extends UrlState {
  readonly from: string
  readonly to: string
}

const BOTH_ENDS_SHOWN = `links l
  CROSS JOIN LATERAL ${shownUrl('l.to_capsule_id', 'l.to_path')} target
  CROSS JOIN LATERAL ${shownUrl('l.from_capsule_id', 'l.from_path')} source`

/** An unreachable capsule backs off as a whole, so its URLs are dead without a failure of their own. */
export function listDeadLinks(db: Queryable, part: Part, slice: Slice): Promise<DeadLink[]> {
  return db.query(
    `SELECT source.href AS "from", target.href AS "to", target.status,
       CASE WHEN target.unreachable_since IS NULL THEN target.outcome ELSE 'failed' END AS outcome,
       CASE WHEN target.unreachable_since IS NULL THEN target.reason ELSE target.pause_reason END AS reason
     FROM ${BOTH_ENDS_SHOWN}
     WHERE l.from_capsule_id = $1 AND ${underPrefix('l.from_path', '$2')}
       AND (${isBroken('target')} OR target.unreachable_since IS NOT NULL)
     ORDER BY l.from_path, l.to_capsule_id, l.to_path LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}

export function listBacklinks(db: Queryable, part: Part, slice: Slice): Promise<Backlink[]> {
  return db.query(
    `SELECT source.href AS "from", l.to_path AS "toPath"
     FROM ${BOTH_ENDS_SHOWN}
     WHERE l.to_capsule_id = $1 AND ${underPrefix('l.to_path', '$2')}
     ORDER BY l.to_path, l.from_capsule_id, l.from_path LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}
