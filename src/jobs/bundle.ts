import { isBuiltin } from 'node:module'
import { basename, dirname, join, relative, resolve } from 'node:path'
import { build, type Message } from 'esbuild'
import { UsageError } from '../errors.ts'

const IN_MEMORY = { bundle: true, write: false, format: 'esm', logLevel: 'silent' } as const

/**
 * Makes one JavaScript module of an app and all that it imports, with a map back to its files. JavaScript that imports
 * nothing stays as it is. This reads whatever file the app names, so it is for the operator's apps alone.
 */
export async function bundleApp(file: string, source: Uint8Array): Promise<Uint8Array> {
  if (!/\.[cm]?ts$/i.test(file) && !(await hasImports(source))) return source
  const folder = dirname(resolve(file))
  try {
    const { outputFiles } = await build({
      ...IN_MEMORY,
      entryPoints: [`./${basename(file)}`],
      // Paths in the bundle start here, so its hash is the same on every machine.
      absWorkingDir: folder,
      // Of a package's builds, the one for workers needs neither Node nor a web page.
      platform: 'browser',
      conditions: ['worker', 'module'],
      target: 'es2023',
      sourcemap: 'inline',
      sourcesContent: false,
    })
    return Buffer.concat(outputFiles.map(({ contents }) => contents))
  } catch (error) {
    const [mistake]: Message[] =
      error instanceof Error && 'errors' in error && Array.isArray(error.errors) ? error.errors : []
    if (!mistake) throw error
    const { text, location } = mistake
    const place = location ? `${relative('.', join(folder, location.file))}:${location.line}` : file
    throw new UsageError(`${place}: ${explain(text)}`)
  }
}

/** False too if it cannot be parsed: the sandbox will say why. */
async function hasImports(contents: Uint8Array): Promise<boolean> {
  const scan = await build({ ...IN_MEMORY, stdin: { contents }, external: ['*'], metafile: true }).catch(() => null)
  const imports = Object.values(scan?.metafile.outputs ?? {}).flatMap((output) => output.imports)
  return imports.some(({ kind, path }) => kind === 'import-statement' || path.startsWith('.'))
}

function explain(text: string): string {
  const name = /^Could not resolve "(.+)"$/.exec(text)?.[1]
  if (name === undefined) return text
  if (name.startsWith('node:') || isBuiltin(name)) {
    return `"${name}" is a Node API, and an app has none. Do without it, or use a package that runs in browsers`
  }
  return `cannot find "${name}". ${/^[./]/.test(name) ? 'Check the path' : "Install it with npm in the app's folder"}`
}
