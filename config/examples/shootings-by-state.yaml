# Three analyses of one download: national, by state and by race. They need the Post's full file,
# and so a network. results/index.html links to each. The Post's database ended with 2024.
source: https://raw.githubusercontent.com/washingtonpost/data-police-shootings/master/v2/fatal-police-shootings-data.csv
columns: {date: date}

events: fatal police shootings
credit: The Washington Post, Fatal Force database; population from the US Census Bureau
licence: CC BY-NC-SA 4.0

analyses:
  shootings-national:
    title: How often do police in the United States shoot and kill someone?
    credit: The Washington Post, Fatal Force database
    limits:
      - Each event counted here is a person's death.
      - The Post's database ended with 2024, so it says nothing about later years.
      - The counts say nothing about whether any shooting was lawful or could have been avoided.

  shootings-by-state:
    columns: {group: state}
    exposure: {source: ../data/state-population-2020.csv, unit: people, per: 1e6}
    title: How does the rate of fatal police shootings differ between US states?
    limits:
      - Each event counted here is a person's death.
      - The Post's database ended with 2024, so it says nothing about later years.
      - >-
        A rate per resident shows how often such deaths happen in a state, for its size. It does not
        show why, or the risk in any one encounter with police, and not all who died were residents.
      - >-
        Populations are the Census Bureau's estimates for July 2020, held fixed for every year. In a
        growing state, that makes early rates look lower and late rates higher than they were.

  shootings-by-race:
    columns: {group: race}
    exposure: {source: ../data/race-population-2020.csv, unit: people, per: 1e6}
    reference: W
    # No population matches the Post's "other", or its lists of several races. Blank is unknown.
    filter: {race: [W, B, H, A, N, ""]}
    title: How does the rate of fatal police shootings in the US differ by race?
    limits:
      - Each event counted here is a person's death.
      - The Post's database ended with 2024, so it says nothing about later years.
      - >-
        The Post's codes are W for white, B for Black, H for Hispanic, A for Asian and N for Native
        American. People recorded as of another race, or of several, are left out here.
      - >-
        A rate per resident shows how heavily these deaths fall on each population. It does not show
        the risk in an encounter with police or how often such encounters happen, and it cannot say
        what causes a difference. It is not adjusted for age, sex or place.
      - >-
        Race is unknown for many of the people killed, and more often in recent years, so every
        group's rate is too low. The ratios hold only if that happens alike in each group.
      - >-
        Populations are from the 2020 Census, held fixed for every year. The Census asks people their
        race, and the Post finds it from other sources, so the two may not agree.
