# One total, 50 accidents in 10 years, with no yearly counts behind it.
name: traffic-accidents
source: ../data/traffic-accidents.csv
columns: {count: accidents, exposure: years}
exposure: {unit: year}

# A guess of 10 a year, worth half a year of data.
prior: {shape: 5, rate: 0.5}
forecast: {periods: 10}

events: traffic accidents
credit: A teaching example, not real data
