import { UsageError } from '../../errors.ts'
import { parseJobText } from '../../jobs/definition.ts'
import { changeDraft, clearSeeds, createJob, STARTED, startDraft } from '../../jobs/drafts.ts'
import type { JobDetails } from '../../jobs/status.ts'
import { formRoutes, isYes } from '../form.ts'
import { type Reply, type Route, redirect } from '../route.ts'
import { type Session, signedIn } from './access.ts'
import { FIELDS, type Field } from './fields.ts'

const CLEAR = '-'

/** Everything that changes something. Each answers with a redirect to the page that shows the change. */
export function jobFormRoutes(): Route[] {
  return [
    ...newJobForm('/jobs/new', 'A name for the new job', ({ context, user }, name) =>
      createJob(context.db, user, { name: name.trim() }, { start: false }),
    ),
    ...newJobForm('/jobs/submit', 'The text of a job file, to start at once', ({ context, user }, text) =>
      createJob(context.db, user, parseJobText(text), { start: true }),
    ),
    ...jobForm('add-urls', askForUrls, ({ context, jobs }, job, answer) =>
      answer.trim() === CLEAR ? clearSeeds(context.db, job.id) : jobs.addUrls(job.id, answer.match(/\S+/g) ?? []),
    ),
    ...FIELDS.flatMap(fieldForm),
    ...confirmation('start', 'Start', ({ context, user }, job) => startDraft(context.db, user, job.id)),
    ...confirmation('cancel', 'Cancel', ({ jobs }, job) => jobs.cancel(job.id)),
    ...confirmation('delete', 'Delete, with all its results,', ({ jobs }, job) => jobs.delete(job.id)),
  ]
}

function askForUrls({ name, state }: JobDetails): string | Reply {
  if (state === 'done' || state === 'cancelled') return { status: 59, meta: 'the job has ended: make a new one' }
  const question = `URLs or host names for "${name}" to start from, with blanks between them`
  return state === 'draft' ? `${question} (${CLEAR} clears them all)` : question
}

function newJobForm(path: string, question: string, create: (session: Session, answer: string) => Promise<string>) {
  return formRoutes({
    path,
    ask: signedIn(() => question),
    act: signedIn(async (session, answer: string) =>
      redirect(session.context, `/jobs/${await create(session, answer)}/`),
    ),
  })
}

function jobForm(
  action: string,
  ask: (job: JobDetails) => string | Reply,
  act: (session: Session, job: JobDetails, answer: string) => Promise<unknown>,
): Route[] {
  const jobOf = async ({ jobs, params }: Session) => {
    const job = await jobs.show(params.id ?? '')
    // A name may stand for several jobs, and a run's id for less than the change would reach.
    if (job.id !== params.id) throw new UsageError(`to change a job, name it by its id, such as ${job.id}`)
    return job
  }
  return formRoutes({
    path: `/jobs/:id/${action}`,
    ask: signedIn(async (session) => ask(await jobOf(session))),
    act: signedIn(async (session, answer: string) => {
      const job = await jobOf(session)
      await act(session, job, answer)
      return redirect(session.context, action === 'delete' ? '/jobs/' : `/jobs/${job.id}/`)
    }),
  })
}

function confirmation(action: string, verb: string, act: (session: Session, job: JobDetails) => Promise<unknown>) {
  return jobForm(
    action,
    (job) => `${verb} the job "${job.name}"? yes or no`,
    async (session, job, answer) => isYes(answer) && act(session, job),
  )
}

/** An answer replaces a single value, and is added to a list. */
function fieldForm({ key, directive, question }: Field): Route[] {
  return jobForm(
    `set/${directive}`,
    (job) => (job.state === 'draft' ? `${question} (${CLEAR} clears it)` : { status: 59, meta: STARTED }),
    ({ context, user }, job, answer) =>
      changeDraft(context.db, user, job.id, (spec) => {
        if (answer.trim() === CLEAR) return { [key]: null }
        const [word, now] = [unquoted(answer.trim()), spec[key]]
        return { [key]: Array.isArray(now) ? [...now, word] : word }
      }),
  )
}

/** People quote a phrase or a pattern as they would in a job file, and would find nothing with the quotes in it. */
function unquoted(answer: string): string {
  return /^("[^"]+"|'[^']+')$/.test(answer) ? answer.slice(1, -1) : answer
}
