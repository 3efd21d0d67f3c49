// The files of a demo: what an operator would have written by hand.
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { parseSettings, type Settings } from '../config/settings.ts'
import { LOOPBACK } from './loopback.ts'
import { DIRECTORY_HOST, type SampleSpace } from './sample-space.ts'

export interface Workspace {
  readonly settings: Settings
  readonly settingsFile: string
  readonly jobFile: string
}

export async function writeWorkspace(folder: string, space: SampleSpace, lupaPort: number): Promise<Workspace> {
  const settingsFile = join(folder, 'lupa.scfg')
  const jobFile = join(folder, 'wolves.scfg')
  const text = settingsText(space, lupaPort)
  await writeFile(settingsFile, text)
  await writeFile(jobFile, jobText(space))
  // Not loadSettings, which would let LUPA_DATABASE_URL lead the demo into a real census.
  return { settings: parseSettings(text, settingsFile), settingsFile, jobFile }
}

function settingsText(space: SampleSpace, lupaPort: number): string {
  return `# The settings of a running \`lupa demo\`. This folder is removed when it ends.
seed gemini://${space.capsuleOf(DIRECTORY_HOST)}/

crawl {
	resolver ${space.resolver}
	allow-private ${LOOPBACK}/32
}
# Far too fast for other people's servers.
politeness {
	capsule-delay 0.02
	domain-rate 100
	ip-rate 200
}
statistics {
	directory ${space.capsuleOf(DIRECTORY_HOST)}
}
server {
	listen ${LOOPBACK}:${lupaPort}
	contact "nobody: this is a demo on made-up capsules"
}
`
}

function jobText(space: SampleSpace): string {
  return `# Which pages mention wolves, and which cite an RFC?
name wolves
seed gemini://${space.capsuleOf(DIRECTORY_HOST)}/
media-type text/gemini
keyword wolf
pattern 'RFC ?\\d+'
`
}
