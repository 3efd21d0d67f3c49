import { createRequire } from 'node:module'
import { createCanvas, GlobalFonts } from '@napi-rs/canvas'
import {
  Chart,
  type ChartItem,
  Legend,
  LinearScale,
  LineController,
  LineElement,
  PointElement,
  type ScriptableLineSegmentContext as Segment,
  SubTitle,
  Title,
} from 'chart.js'
import { DAY_MS, dateOf } from '../../time.ts'

export interface Drawing {
  readonly title: string
  readonly note: string
  format(value: number): string
  readonly step: keyof typeof STEPS
  /** In order, as `YYYY-MM-DD` or `YYYY-MM`. The line breaks where a step is missing. */
  readonly dates: readonly string[]
  /** By date. A dashed line leads on from such a point, however far away the next is. */
  readonly imported?: readonly boolean[]
  readonly lines: readonly { readonly label: string; readonly values: readonly (number | null)[] }[]
}

const WIDTH_PIXELS = 960
const HEIGHT_PIXELS = 540
const FONT = 'Lupa Sans'
/** Colours that stay apart for colour-blind readers. */
const COLOURS = ['#0072b2', '#e69f00', '#009e73']
const MAX_DATE_LABELS = 6

/** Dates as whole numbers that follow each other, and back. */
const STEPS = {
  day: { place: (date: string) => Date.parse(date) / DAY_MS, label: (place: number) => dateOf(place * DAY_MS) },
  month: {
    place: (month: string) => 12 * Number(month.slice(0, 4)) + Number(month.slice(5)) - 1,
    label: (place: number) => dateOf(Date.UTC(Math.floor(place / 12), place % 12)).slice(0, 7),
  },
}

// A server may have no fonts at all.
GlobalFonts.registerFromPath(
  createRequire(import.meta.url).resolve('@fontsource/inter/files/inter-latin-400-normal.woff2'),
  FONT,
)
Chart.register(LineController, LineElement, PointElement, LinearScale, Legend, Title, SubTitle, {
  id: 'paper',
  beforeDraw({ ctx }: Chart) {
    ctx.fillStyle = 'white'
    ctx.fillRect(0, 0, WIDTH_PIXELS, HEIGHT_PIXELS)
  },
})
Chart.defaults.font = { ...Chart.defaults.font, family: FONT, size: 16 }
Chart.defaults.color = '#333'

/** Whole days at even steps, which end on the last and leave a single day room on its left. */
function dateTicks(days: readonly number[]): number[] {
  const last = days.at(-1) ?? 0
  const span = Math.max(last - (days[0] ?? 0), MAX_DATE_LABELS - 1)
  const step = Math.ceil(span / (MAX_DATE_LABELS - 1))
  return Array.from({ length: Math.ceil(span / step) + 1 }, (_, n) => last - n * step).reverse()
}

export async function drawPng({
  title,
  note,
  format,
  step,
  dates,
  imported = [],
  lines,
}: Drawing): Promise<Uint8Array> {
  const days = dates.map(STEPS[step].place)
  const hasDays = days.length > 0
  const ticks = dateTicks(days)
  const leadsOn = (n: number) => imported[n] === true || days[n + 1] === (days[n] ?? Number.NaN) + 1
  // A day between two gaps has no line to stand on.
  const radii = days.map((_, n) => (imported[n] ? 2 : leadsOn(n - 1) || leadsOn(n) ? 0 : 4))
  const canvas = createCanvas(WIDTH_PIXELS, HEIGHT_PIXELS)
  const chart = new Chart(canvas as unknown as ChartItem, {
    type: 'line',
    data: {
      datasets: lines.map(({ label, values }, n) => ({
        label,
        data: days.map((x, day) => ({ x, y: values[day] ?? null })),
        borderColor: COLOURS[n],
        backgroundColor: COLOURS[n],
        pointRadius: radii,
        spanGaps: true,
        segment: {
          borderColor: ({ p0DataIndex }: Segment) => (leadsOn(p0DataIndex) ? undefined : 'transparent'),
          borderDash: ({ p0DataIndex }: Segment) => (imported[p0DataIndex] ? [4, 4] : undefined),
        },
        clip: false,
      })),
    },
    options: {
      animation: false,
      responsive: false,
      layout: { padding: 24 },
      plugins: {
        title: { display: true, text: title, font: { size: 24, weight: 'normal' } },
        subtitle: { display: true, text: note, padding: { bottom: 16 } },
        legend: { display: hasDays, position: 'bottom', labels: { boxHeight: 2 } },
      },
      scales: {
        x: {
          type: 'linear',
          min: ticks[0],
          max: ticks.at(-1),
          afterBuildTicks: (axis) => {
            axis.ticks = ticks.map((value) => ({ value }))
          },
          ticks: { display: hasDays, callback: (place) => STEPS[step].label(Number(place)) },
        },
        y: {
          beginAtZero: true,
          grace: '5%',
          ticks: { display: hasDays, precision: 0, callback: (value) => format(Number(value)) },
        },
      },
    },
  })
  try {
    // Compressing, the slow part, runs off the main thread.
    return await canvas.encode('png')
  } finally {
    chart.destroy()
  }
}
