# Fatal police shootings in the US, by year. docs/config.md describes every setting.
# The Washington Post's database covers 2015 to 2024. It ended with 2024, and gains no new events.
name: shootings
source: https://raw.githubusercontent.com/washingtonpost/data-police-shootings/master/v2/fatal-police-shootings-data.csv

# The Post's yearly totals stand in if nothing has been downloaded yet and there is no network.
offline: false
offline_copies:
  https://raw.githubusercontent.com/washingtonpost/data-police-shootings/master/v2/fatal-police-shootings-data.csv: data/shootings-2015-2024.csv

columns: {date: date}
period: year
exclude: [2022]

# Gamma(shape 3, rate 1/200). Its mean, shape / rate, is 600 a year: a guess of one shooting per
# state per month. Its rate is its weight: it counts for as much as 1/200 of a year of data.
# The same prior is {shape: 3, scale: 200} or {mean: 600, weight: 1/200}. You may also write
# a plausible range, {range: [160, 1260]}, or `jeffreys` to assume as little as possible.
prior:
  shape: 3
  rate: 1/200

interval: 0.90
seed: 2200

events: fatal police shootings
title: How often do police in the United States shoot and kill someone?
credit: The Washington Post, Fatal Force database
licence: CC BY-NC-SA 4.0
limits:
  - Each event counted here is a person's death.
  - The Post's database ended with 2024, so it says nothing about later years.
  - >-
    The Post records people shot and killed by police officers in the line of duty. Other deaths
    involving police, and shootings that were not fatal, are not counted.
  - The counts say nothing about whether any shooting was lawful or could have been avoided.
