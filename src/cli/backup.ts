import type { Command } from 'commander'
import { action } from './action.ts'

export function register(program: Command): void {
  registerBackup(program)
  registerRestore(program)
}

function registerBackup(program: Command): void {
  program
    .command('backup')
    .summary('write all data to one file')
    .description(
      'Write the census, its history, the logbook and the jobs to one compressed file, as they are at one moment. ' +
        'The service may keep running. The file is replaced only when the new one is complete. ' +
        'The settings and the certificate are not in it.',
    )
    .argument('<file>', 'where to write the backup')
    .addHelpText('after', '\nExample:\n  lupa backup census.lupa.gz')
    .action(
      action(async ({ database, signal }, file: string) => {
        const { backUp } = await import('../db/backup/backup.ts')
        const { rows, bytes } = await backUp(await database(), file, signal)
        process.stdout.write(`Wrote ${rows} rows to ${file} (${bytes} bytes).\n`)
      }),
    )
}

function registerRestore(program: Command): void {
  program
    .command('restore')
    .summary('fill an empty database from a backup')
    .description(
      'Fill an empty database, embedded or on a server, from a backup of this or an earlier release. ' +
        'The service must be stopped. If anything goes wrong, the database stays empty.',
    )
    .argument('<file>', 'a file that "lupa backup" wrote')
    .addHelpText(
      'after',
      '\nExamples:\n  lupa restore census.lupa.gz\n  LUPA_DATABASE_URL=postgres://lupa@localhost/lupa lupa restore census.lupa.gz',
    )
    .action(
      action(async ({ settings, database, signal }, file: string) => {
        const { lockService } = await import('../db/connection/service-lock.ts')
        const { restore } = await import('../db/backup/restore.ts')
        const lock = await lockService(settings)
        try {
          const { rows, createdAt } = await restore(await database(), file, signal)
          process.stdout.write(`Restored ${rows} rows from the backup of ${createdAt}.\n`)
        } finally {
          await lock.release()
        }
      }),
    )
}
