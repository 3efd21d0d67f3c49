import { NAMING_AGENTS } from '../../crawl/scope/verdict.ts'
import type { RobotsReading } from '../../db/listing/capsule.ts'

/** The groups that concern Lupa, written as a robots.txt again, with the line on which each rule stood. */
export function robotsLines({ rules }: RobotsReading): string[] {
  return rules.groups.flatMap((group) => {
    const agents = NAMING_AGENTS.filter((agent) => group.agents.includes(agent))
    if (agents.length === 0) return []
    return [
      ...agents.map((agent) => `User-agent: ${agent}`),
      ...(group.delay > 0 ? [`  Crawl-delay: ${group.delay}`] : []),
      ...group.rules.map(
        ({ allows, pattern, line }) => `  ${allows ? 'Allow' : 'Disallow'}: ${pattern}  # line ${line}`,
      ),
    ]
  })
}
