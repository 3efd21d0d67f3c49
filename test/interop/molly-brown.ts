import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { connect } from 'node:net'
import { networkInterfaces, tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { makeCertificate } from '../../src/gemini/server/own-certificate.ts'
import { until } from '../support/until.ts'

/** Serves `files` on port 1965. `settings` is more TOML for its configuration. */
export async function startMollyBrown(host: string, files: Record<string, string | Buffer>, settings: string) {
  if (Object.keys(networkInterfaces()).join() !== 'lo') {
    throw new Error('Molly Brown listens on every interface. Run this test with `npm run test:interop`.')
  }
  const folder = await mkdtemp(join(tmpdir(), 'lupa-molly-'))
  // It serves only what everyone may read.
  process.umask(0o022)
  for (const [path, content] of Object.entries(files)) {
    await mkdir(dirname(join(folder, 'capsule', path)), { recursive: true })
    await writeFile(join(folder, 'capsule', path), content)
  }
  const { cert, key } = await makeCertificate(host)
  await writeFile(join(folder, 'cert.pem'), cert)
  await writeFile(join(folder, 'key.pem'), key, { mode: 0o600 })
  const paths = { DocBase: 'capsule', CertPath: 'cert.pem', KeyPath: 'key.pem', AccessLog: 'access.log' }
  const lines = Object.entries(paths).map(([name, path]) => `${name} = '${join(folder, path)}'`)
  await writeFile(join(folder, 'molly.conf'), [`Hostname = '${host}'`, ...lines, settings].join('\n'))

  const server = spawn('molly-brown', ['-c', 'molly.conf'], { cwd: folder, stdio: 'inherit' })
  const ended = once(server, 'close')
  await until(isListening)
  return {
    accessLog: () => readFile(join(folder, 'access.log'), 'utf8'),
    async close() {
      server.kill()
      await ended
      await rm(folder, { recursive: true })
    },
  }
}

function isListening(): Promise<boolean> {
  const socket = connect(1965, '127.0.0.1')
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy())
}
