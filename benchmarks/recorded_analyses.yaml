# The analyses of record_outputs.py. Paths are relative to EVENTRATE_TEST_DATA.
post-years:
  {source: fatal-force/export-2024-12.csv, exclude: [2022], prior: {shape: 3, rate: 0.005}}
post-running-year:
  {source: fatal-force/v2-2024-04.csv, as_of: 2024-04-06, forecast: {threshold: 1100}}
post-ended:
  {source: fatal-force/resaved-day-first.csv, period: quarter, as_of: 2022-06-01}
post-states:
  source: fatal-force/export-2024-12.csv
  columns: {group: state}
  exposure: {source: fatal-force/state-population.csv, unit: people, per: 1000000}
post-race-suppressed:
  source: fatal-force/export-2024-12.csv
  columns: {group: race}
  filter: {state: [OR, WA]}
  suppress_below: 10
nypd-ids:
  source: events/nypd-shootings-2022.csv
  columns: {date: occur_date, id: INCIDENT_KEY, group: boro}
  period: month
  before_after: {date: 2022-07, treated: [BRONX]}
edinburgh-days:
  {source: events/edinburgh-crashes-2018.csv, period: day}
basel-months:
  {source: events/basel-crashes.csv, columns: {date: [Unfalljahr, Unfallmonat]}, period: month}
coal:
  {source: counts/coal.csv, columns: {count: disasters}, prior: {range: [0.5, 4]}}
airlines:
  {source: counts/airlines.csv, columns: {count: passenger_deaths}, interval: 0.95}
pumps:
  source: counts/pumps.csv
  columns: {date: [], count: failures, exposure: thousand_hours, group: pump}
  group_prior: {shape: [1, 1], rate: [0.1, 1]}
down-syndrome:
  source: counts/down-syndrome.csv
  columns: {date: [], count: cases, exposure: births, group: birth_order, stratum: mother_age}
  exposure: {per: 100000}
  reference: "1"
horse-kicks:
  {source: counts/horse-kicks.csv, columns: {count: deaths, group: corps}, filter: {fisher: "yes"}}
seat-belts:
  source: counts/seatbelts.csv
  columns: {date: month, count: DriversKilled, exposure: kms}
  period: month
  before_after: 1983-02
newport-outbreak:
  source: counts/salmonella-newport.csv
  columns: {date: week, count: cases, group: state}
  period: week
  window: {start: 2009-01-05, end: 2011-11-13}
mpox-nowcast:
  source: delays/mpox.csv
  columns: {date: date, reported: reported, count: count}
  period: day
  as_of: 2022-08-20
salmonella-nowcast:
  source: delays/salmonella.csv
  columns: {date: date, reported: reported, count: count}
  period: week
  as_of: 2008-07-13
eurostat-wide:
  source: tables/eurostat-deaths.tsv
  wide: true
  period: week
  filter: {sex: T, geo: AT}
  window: {start: 2018-W01, end: 2020-W20}
covid-cumulative:
  {source: tables/covid-world.csv, columns: {count: Deaths}, cumulative: true, period: month}
disasters-total:
  {source: tables/disasters.csv, columns: {count: Number of reported natural disasters (reported disasters)}}
