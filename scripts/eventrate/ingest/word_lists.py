"""The words that publishers use in column names and labels, in several languages.

A match may lead to an AmbiguousInputError or a notice. It never excludes a count without other
evidence.
"""

import re
import unicodedata
from functools import cached_property


def normalize_name(name: str) -> str:
    """Return the key by which column names are compared.

    Args:
        name: Its case, spaces, dashes and underscores are ignored.
    """
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def strip_accents(text: str) -> str:
    """Return `text` without combining diacritical marks."""
    stripped = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", stripped)


def split_words(text: str) -> str:
    """Return lower-case words without accents, separated by single spaces.

    Args:
        text: A name or label. Camel case is split, so `NumberOfDeaths` is three words.
    """
    separated = re.sub("(?<=[a-z])(?=[A-Z])", " ", strip_accents(text))
    return " ".join(re.findall(r"[^\W_]+|[%+]", separated.casefold()))


class WordList:
    """Regular expressions that match whole words in the output of `split_words`.

    Args:
        patterns: Separated by spaces. Within one, `_` stands for a space and `~` for any letters.
    """

    def __init__(self, patterns: str) -> None:
        self._alternation = "|".join(patterns.split()).replace("_", " ").replace("~", r"\w*")

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(rf"(?<!\S)(?:{self._alternation})(?!\S)")

    def occurs_in(self, text: str) -> bool:
        """Return whether a pattern matches some words.

        Args:
            text: A column name or a label, as written.
        """
        return bool(self.pattern.search(split_words(text)))

    def matches_all(self, text: str) -> bool:
        """Return whether one pattern matches the entire text.

        Args:
            text: A column name or a label, as written.
        """
        return bool(self.pattern.fullmatch(split_words(text)))


MONTH_NAMES = [
    "january february march april may june july august september october november december",
    "januar februar marz april mai juni juli august september oktober november dezember",
    "janner feber maerz april mai juni juli august september oktober november dezember",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
    "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre",
    "janeiro fevereiro marco abril maio junho julho agosto setembro outubro novembro dezembro",
    "gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre dicembre",
    "januari februari maart april mei juni juli augustus september oktober november december",
    "januari februari marts april maj juni juli augusti september oktober november desember",
    "styczen luty marzec kwiecien maj czerwiec lipiec sierpien wrzesien pazdziernik listopad "
    "grudzien",
]
# Keyed by full name and by abbreviation.
MONTH_NUMBER = {
    name[:length]: number
    for names in MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for length in (3, 4, len(name))
    if name[:length] != "jui"  # ambiguous: juin or juillet
} | {"mrz": 3, "mrt": 3}

# Words in column names. CALENDAR_PARTS runs from the longest period to the shortest.
CALENDAR_PARTS = {
    "year": WordList("~year yr cy fy ~jahr annee an anio ano anno jaar ar aar vuosi rok год 年度?"),
    "quarter": WordList("quarter qtr ~quartal trimestre kwartaal kvartal 四半期"),
    "month": WordList("~month ~monat mois mes mese maand manad maned kuukausi miesiac месяц 月"),
    "week": WordList("~week wk ~woche kw semaine semana settimana veck[ao]~ uke uge viikko 週"),
    "day": WordList("day tag jour dia giorno dag paiva dzien день 日"),
}
DATE = WordList(
    "~date ~datum fecha data dato ~time~ period[eo]? zeit~ created ~dt ts epoch season "
    "when 日付 日期 дата"
)
WEEK_ENDING = WordList("end~ ~ending ~ended fin to until bis")
CODE = WordList(
    "id ids ~code codes? cod~ ~kod key index (nr|no)(?!_of) rownames fips iso\\d? zip ags "
    "nuts\\d? geoid plz identifi~ ~schlussel ~nummer"
)
POPULATION = WordList(
    "pop pop\\d+ popul~ popest~ pobla~ popola~ bevolk~ bevoelk~ befolk~ ~einwohner~ inwoners "
    "inhabitants habitant~ abitanti residents headcount employees folkmangd 人口 население"
)
PEOPLE = WordList("people persons personen personas personnes")
AMOUNT = WordList(
    "exposure ~hours? hrs ~years ~days ~months ~weeks ~nights pyrs? kms? ~kilomet~ ~miles vmt "
    "~stunden heures horas"
)
OCCASIONS = WordList(
    "births tests visits trips flights departures admissions operations procedures journeys"
)
COUNT = WordList(
    "^n$ ^value$ obs_value (?!ac|dis|head)~counts? freq~ cases events deaths dead died killed "
    "fatalities accidents crashes failures incidents births admissions ^number$ ^total$ anzahl~ "
    "~falle ~faelle ~tote ~storbene casos muert~ fallecid~ defunciones obitos mortes deces nombre "
    "nb decessi deceduti casi aantal~ antal~ liczba pocet ~件数 ~者数"
)
CUMULATIVE = WordList("cum cumul~ kum kumul~ ac+umul~ running to_?date ytd so_far 累計 累计 누적")
FISCAL = WordList("fy fye fiscal~ financial season saison haushalts~ geschafts~ exercice 年度")

# Words in a column's values.
TOTAL = WordList(
    "(grand_?|sub_?|overall_)?totals? totale totaal totalt totaux totales sum summe summa suma "
    "gesamt insgesamt zusammen i_alt yhteensa ogołem razem celkem spolu osszesen toplam ukupno "
    "всего итого 合計 総数 総計 計 合计 总计 합계 계"
)
AGGREGATE_LABEL = WordList(
    "all(?!_others?) alle alla tous toutes ensemble tod[oa]s tutti ambos both beide overall tot "
    "persons everyone combined nation(al|wide|ale)? nacional countrywide statewide citywide whole "
    "world global riket bundesweit ~gesamt ^t$ ^00?_\\+$ 全国 男女計 전국"
)
SUBSET_LABEL = WordList("of_which of_whom thereof darunter dont waarvan varav di_cui")
# Regular expressions that both Python and DuckDB (RE2) accept.
PROVISIONAL_PATTERN = (
    r"(?i)provis|prelim|partial|partiel|parcial|parzial|incomplet|vorl(ä|ae|a)ufig|voorlopig|"
    r"provvis|forel(ø|o)|\bytd\b|to.date|so far|unvollst|wst(ę|e)pn|"
    r"ennakko|速報|暫定|概数"
)
SUPPRESSED_PATTERN = r"(?i)suppressed|confidential|withheld|censored|geheim|not available"
MISSING_VALUE_PATTERN = (
    r"(?i)#?n[./]?a\.?|nan|null|none|nil|<na>|\\n|unk(nown)?|not \w+|missing|pending|tb[acd]|"
    r"unbekannt|k\.?a\.?|inconnu|desconocido|sin dato.?|"
    r"n[./]?d\.?|s/[nd]|[-–—.:?*x ]*"  # noqa: RUF001
)


def get_calendar_part(name: str) -> str | None:
    """Return the key of CALENDAR_PARTS for the shortest period that a column is named for.

    Args:
        name: A column name. `week_of_year` gives "week", and `day_of_week` gives None.
    """
    words = split_words(name)
    subject = re.sub(r" (of|de|du|del|do|per) (the |la )?\w+$", "", words)
    if subject == "date" and subject != words:
        return "day"
    if re.search("week ?day|day of (the )?(week|year)|dia (de la |da )?semana", words):
        return None
    parts = [part for part, word_list in CALENDAR_PARTS.items() if word_list.occurs_in(subject)]
    return parts[-1] if parts else None
