# Ten pumps that ran for very different times, compared with partial pooling.
name: pumps
source: ../data/pumps.csv
columns: {count: failures, exposure: thousand_hours, group: pump}
exposure: {unit: thousand hours}

# The hyperprior of the BUGS example. Leave it out for the unit-free default.
group_prior: {shape: [1, 1], rate: [0.1, 1]}

events: failures
title: How often do these pumps fail?
credit: Gaver and O'Muircheartaigh, as given in the BUGS examples
