import { loadVeil } from '../../statistics/visibility-filter.ts'
import { page, render } from '../render.ts'
import type { Reply, SiteContext } from '../route.ts'

/**
 * A page about the capsule at `ownHost`, less any line that names a withheld one. The queries leave out such capsules'
 * own rows, but a name can also stand in another's certificate, robots.txt or paths.
 */
export async function discreetPage(
  context: SiteContext,
  template: string,
  data: object,
  ownHost: string,
): Promise<Reply> {
  const veil = await loadVeil(context.db)
  // The same host may have opted out on another port.
  const ownHostIsClear = veil.showsText(ownHost)
  const isClear = (line: string) => veil.showsText(ownHostIsClear ? line : line.replaceAll(ownHost, ''))

  const reply = page(context, template, data)
  const gap = render(context, 'listing/gap', {}).trimEnd()
  const lines = reply.body.split('\n').map((line) => (isClear(line) ? line : gap))
  return { ...reply, body: lines.join('\n') }
}
