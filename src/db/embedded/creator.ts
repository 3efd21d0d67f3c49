// Makes an empty database in a folder. That takes far more memory than running one, so it has a thread of its own,
// which gives all of it back.

import { workerData } from 'node:worker_threads'
import { MemoryFS, PGlite } from '@electric-sql/pglite'
import { NodeFS } from '@electric-sql/pglite/nodefs'
import { unoptimised } from './unoptimised.ts'

const FEW_BUFFERS = ['-c', 'shared_buffers=1MB']

/** Only into a MemoryFS does PGlite's initdb write directly. For any other it holds three copies of every file. */
class DirectFS extends MemoryFS {
  override init(...args: Parameters<MemoryFS['init']>) {
    this.pg = args[0]
    return new NodeFS(workerData).init(...args)
  }
}

await unoptimised(async () => {
  const startParams = [...PGlite.defaultStartParams, ...FEW_BUFFERS]
  await (await PGlite.create({ fs: new DirectFS(), initDbStartParams: FEW_BUFFERS, startParams })).close()
})
process.exit()
