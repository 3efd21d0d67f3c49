import { hidePasswords } from '../../log.ts'
import type { Source } from './pool.ts'

export function serverSource(url: string): Source {
  return {
    kind: 'server',
    // In running text, either sign would be taken for the URL's end.
    name: `the database at ${hidePasswords(url.replace(/["\\]/g, encodeURIComponent))}`,
    config: () => ({
      connectionString: url,
      application_name: 'lupa',
      // Compiling a query takes longer than running any of Lupa's. Days are UTC, as in the embedded database.
      options: '-c jit=off -c timezone=UTC -c datestyle=ISO',
      connectionTimeoutMillis: 10_000,
      keepAlive: true,
      keepAliveInitialDelayMillis: 30_000,
    }),
    // How long to wait for a server is the caller's choice.
    recover: async () => false,
    close: async () => {},
  }
}
