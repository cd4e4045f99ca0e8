# The yearly totals for 2015 to 2021, as the Post's database stood in May 2022.
name: shootings-2015-2021
source: ../data/shootings-2015-2021.csv
columns: {date: period, count: count}
prior: {shape: 3, rate: 1/200}

events: fatal police shootings
title: How often did police in the United States shoot and kill someone, from 2015 to 2021?
credit: The Washington Post, Fatal Force database
licence: CC BY-NC-SA 4.0
limits:
  - Each event counted here is a person's death.
