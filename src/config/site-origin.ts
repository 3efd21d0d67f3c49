import { DEFAULT_PORT } from '../gemini/url.ts'
import type { Settings } from './settings.ts'

/** Scheme, host and port as visitors name them. */
export function siteOrigin({ server }: Pick<Settings, 'server'>): string {
  const port = server.publicPort ?? server.listen[0]?.port ?? DEFAULT_PORT
  return `gemini://${server.hostname}${port === DEFAULT_PORT ? '' : `:${port}`}`
}
