import { saveCapsuleUpdates, saveCertificates } from '../../db/crawl/capsule-updates.ts'
import { lockCapsules, noteChange } from '../../db/crawl/capsules.ts'
import { releaseCapsules } from '../../db/crawl/leases.ts'
import { claimBatchNumber } from '../../db/crawl/processes.ts'
import { saveRules } from '../../db/crawl/robots.ts'
import type { Database } from '../../db/queryable.ts'
import type { LeasedCapsule, LineChanges } from '../schedule/leased-capsule.ts'
import type { AnyWorkload, OnNewRules } from '../workload.ts'

interface Parcel extends LineChanges {
  readonly line: LeasedCapsule
  readonly results: readonly unknown[]
  readonly releasing: boolean
}

export interface Shipment {
  readonly owner: number
  readonly serial: number
  /** Null for lines that were only borrowed. */
  readonly workload: AnyWorkload | null
  readonly parcels: readonly Parcel[]
}

/** Stores one workload's parcels in one transaction. It may be called again for the same shipment, and stores it once. */
export async function storeBatch(db: Database, onNewRules: OnNewRules, shipment: Shipment): Promise<void> {
  const { owner, serial, workload, parcels } = shipment
  const further =
    (await workload?.prepare?.(
      db,
      parcels.flatMap(({ results }) => results),
    )) ?? []
  await db.transaction(async (tx) => {
    const locked = await lockCapsules(tx, [...parcels.map(({ line }) => line.lease.id), ...further])
    if (!(await claimBatchNumber(tx, owner, serial))) return
    const epochs = new Map(
      locked.filter(({ leaseOwner }) => leaseOwner === owner).map((row) => [row.id, row.leaseEpoch]),
    )
    for (const { line } of parcels) line.lost ||= epochs.get(line.lease.id) !== line.lease.epoch
    const kept = parcels.filter(({ line }) => !line.lost)
    const released = kept.filter(({ releasing }) => releasing).map(({ line }) => line.lease.id)

    await saveCertificates(
      tx,
      kept.flatMap(({ certificate }) => certificate ?? []),
    )
    await saveCapsuleUpdates(
      tx,
      kept.flatMap(({ standing }) => standing ?? []),
    )
    await saveRules(
      tx,
      kept.flatMap(({ rules }) => rules),
    )
    await workload?.store(tx, {
      results: kept.flatMap(({ results }) => results),
      released,
      unreachable: kept.flatMap(({ line, unreachable: reason }) =>
        reason ? [{ capsuleId: line.lease.id, reason }] : [],
      ),
    })
    const changes = kept.flatMap(({ line, rules }) =>
      rules.filter(({ changed }) => changed).map(({ scope }) => ({ ...line.lease, prefix: scope })),
    )
    await onNewRules(tx, changes)
    await releaseCapsules(tx, released)
    if (workload?.observes !== false || changes.length > 0) await noteChange(tx)
  })
}
