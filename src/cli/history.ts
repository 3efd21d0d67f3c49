import type { Command } from 'commander'
import { formatCount } from '../format.ts'
import { action } from './action.ts'
import { printLines } from './print.ts'

const EXAMPLE = `
Example:
  date,capsules.working,urls.working
  2021-01-01,415,
  2022-01-01,1500,200000`

export function register(program: Command): void {
  program
    .command('history')
    .summary('add earlier figures to the history')
    .description('Work on the history of the figures.')
    .command('import')
    .summary("add earlier figures, such as a predecessor's")
    .description(
      'Add earlier figures to the history and its charts, marked as imported. A day that Lupa counted itself is ' +
        'never replaced, and a faulty file changes nothing.',
    )
    .argument('<file>', 'a CSV file with "date" and any columns of /history.csv')
    .addHelpText('after', EXAMPLE)
    .action(
      action(async ({ database }, file: string) => {
        const { importHistory, readHistoryFile } = await import('../statistics/history-import/import.ts')
        const days = await readHistoryFile(file)
        const taken = await importHistory(await database(), days)
        const kept = days.length - taken
        printLines([
          `Imported ${formatCount(taken, 'day')}.`,
          ...(kept > 0 ? [`Left out ${formatCount(kept, 'day')} that Lupa counted itself.`] : []),
        ])
      }),
    )
}
