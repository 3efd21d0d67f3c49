import { MAX_TALLY_NAMES, RANKING_LENGTH } from '../../db/statistics/tables.ts'
import { page } from '../render.ts'
import type { Route } from '../route.ts'
import { archiveRoutes } from './archive.ts'
import { CHARTS, chartRoutes } from './charts.ts'
import { fileRoutes } from './files.ts'
import { perEdition } from './per-edition.ts'
import { TOPICS, topicData } from './topics.ts'
import { trendData } from './trends.ts'

const trendPage = (template: string) =>
  perEdition(async (statistics, context) => {
    const trends = await trendData(context.db, statistics)
    return page(context, template, { ...statistics, ...trends, topics: TOPICS, images: CHARTS })
  })

const topicRoute = (topic: (typeof TOPICS)[number]): Route => ({
  path: `/stats/${topic.name}.gmi`,
  answer: perEdition(async (statistics, context) =>
    page(context, 'stats/topic', { ...topicData(statistics), title: topic.title, template: `stats/${topic.name}` }),
  ),
})

const methodRoute: Route = {
  path: '/stats/method.gmi',
  answer({ context }) {
    const { crawl, statistics } = context.settings
    const limits = { mostTallyNames: MAX_TALLY_NAMES, rankingLength: RANKING_LENGTH }
    return page(context, 'stats/method', { crawl, directories: statistics.directories.length, ...limits })
  },
}

export function statisticsRoutes(): Route[] {
  return [
    { path: '/stats.gmi', answer: trendPage('stats/overview') },
    { path: '/stats/trends.gmi', answer: trendPage('stats/trends') },
    ...TOPICS.map(topicRoute),
    methodRoute,
    ...chartRoutes(),
    ...fileRoutes(),
    ...archiveRoutes,
  ]
}
