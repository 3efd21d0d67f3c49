import { distance } from 'fastest-levenshtein'
import { type Candidate, findCandidates } from '../../db/listing/names.ts'
import type { Queryable } from '../../db/queryable.ts'
import { MAX_HOST_CHARS } from '../../gemini/host.ts'

const MAX_MATCHES = 20
const MAX_TYPOS = 2

/** Names of capsules that the visitor may have meant, the likeliest first. `term` is in lower case. */
export async function nearMatches(db: Queryable, term: string): Promise<string[]> {
  if (term === '' || term.length > MAX_HOST_CHARS) return []
  const candidates = await findCandidates(db, term, MAX_TYPOS)
  return candidates
    .map((candidate) => ({ ...candidate, edits: distance(term, candidate.host) }))
    .filter((candidate) => candidate.edits <= MAX_TYPOS || isRelated(candidate, term))
    .sort((one, other) => one.edits - other.edits || one.name.localeCompare(other.name))
    .slice(0, MAX_MATCHES)
    .map(({ name }) => name)
}

function isRelated({ host, domain }: Candidate, term: string): boolean {
  return host.includes(term) || (domain !== null && term.endsWith(`.${domain}`))
}
