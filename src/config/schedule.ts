import { createTask } from 'node-cron'

/** The next time that a cron schedule names, in UTC. */
export async function nextRun(schedule: string): Promise<Date | null> {
  const task = createTask(schedule, () => {}, { timezone: 'UTC' })
  const [next] = task.getNextRuns(1)
  await task.destroy()
  return next ?? null
}

/** A warning for each schedule that does not mean what it would in a crontab. */
export function scheduleWarnings(...schedules: (string | null)[]): string[] {
  return schedules.flatMap((schedule) => {
    const [dayOfMonth = '*', , dayOfWeek = '*'] = schedule?.trim().split(/\s+/).slice(-3) ?? []
    // As in cron, a field that begins with a star does not count as set.
    return /^[*?]/.test(dayOfMonth) || /^[*?]/.test(dayOfWeek)
      ? []
      : `schedule "${schedule}" fires only on days that match both the day of the month and the day of the week, where cron takes either`
  })
}
