"""The vocabulary of labels in English, German, French, Spanish and Portuguese.

Each table has a row or two per language, with entries separated by commas. Entries are folded
like labels, so case and accents do not matter. Units are in `units`.
"""

from collections.abc import Iterable, Mapping
from itertools import product

from bambi_binned.scales.text import fold


def entries(*rows: str) -> frozenset[str]:
    return frozenset(fold(entry) for row in rows for entry in row.split(","))


def meanings[T](rows: Mapping[T, str]) -> dict[str, T]:
    """From the entries for each meaning, the meaning of each entry."""
    return {word: meaning for meaning, row in rows.items() for word in entries(row)}


def numbered(*rows: str, numbers: Iterable[int] = range(1, 20)) -> dict[str, int]:
    """The number of each entry, in rows that each run through the same numbers."""
    return {
        fold(word): number
        for row in rows
        for word, number in zip(row.split(","), numbers, strict=False)
    }


BELOW = entries(
    "<, less than, less, fewer than, fewer, under, below, lt, lower than, lower, smaller than",
    "smaller, shorter than, shorter, younger than, younger, before, earlier, lesser than",
    "less then, not including, lighter than, lighter",
    "unter, weniger als, weniger, kleiner als, kleiner, jünger als, jünger, früher",
    "darunter, kürzer als, unterhalb",
    "moins de, moins d', moins que, moins, inférieur à, inférieure à, inférieurs à, avant",
    "en dessous de, au-dessous de, - de",
    "menos de, menos que, menos, menor de, menores de, menor que, menor a, menor, inferior a",
    "por debajo de, debajo de, antes de, menos do que, menor do que, abaixo de, abaixo",
)
AT_MOST = entries(
    "<=, =<, up to, upto, at most, no more than, not more than, not over, not exceeding, within",
    "max, maximum, le, up to and including, less than or equal to, less than or equal",
    "equal to or less than, at or below, until, till",
    "bis, bis zu, bis einschließlich, höchstens, maximal, nicht mehr als",
    "jusqu'à, au plus, au maximum, pas plus de, inférieur ou égal à",
    "hasta, como máximo, máximo, no más de, menos o igual a, menor o igual a, menor o igual que",
    "igual o inferior a, igual o menor a, até, no máximo, não mais de, menor ou igual a",
    "igual ou inferior a",
)
ABOVE = entries(
    ">, more than, more, over, above, greater than, greater, gt, higher than, higher, larger than",
    "larger, longer than, longer, older than, older, after, later, exceeding, in excess of",
    "taller than, taller, heavier than, heavier",
    "beyond, more then, farther than, further than, farther, further",
    "über, ueber, mehr als, mehr, größer als, älter als, älter, länger als, länger, darüber, höher",
    "öfter, öfter als, häufiger, häufiger als, größer, später, ältere, more often, more frequently",
    "plus de, plus d', plus que, supérieur à, supérieure à, supérieurs à, au-delà de, au-delà",
    "au-dessus de, davantage, après, + de",
    "más de, más que, más, mayor de, mayores de, mayor que, mayor a, mayor, superior a",
    "por encima de, después de, mais de, mais que, mais do que, mais, maior que, maior de",
    "maior do que, acima de, acima, superior",
)
AT_LEAST = entries(
    ">=, =>, at least, no less than, not less than, no fewer than, minimum, ge, from",
    "greater than or equal to, more than or equal to, greater than or equal, at or above",
    "equal to or more than, equal to or greater than",
    "ab, mindestens, mind, wenigstens",
    "au moins, pas moins de, à partir de, au minimum, supérieur ou égal à",
    "desde, no menos de, al menos, por lo menos, como mínimo, mayor o igual a, mayor o igual que",
    "más o igual a, igual o superior a, igual o mayor a",
    "pelo menos, no mínimo, maior ou igual a, igual ou superior a",
)
ONWARDS = entries(
    "+, plus, up, upwards, upward, onwards, aufwärts, en adelante, em diante",
    "a více, a viac, i więcej, e oltre, e più",
)
TO = entries("-, ~, .., ..., to, through, thru, au, aos")
AND = entries("&, and, or, but, und, u, oder, aber, et, ou, y, o, pero, e")
# "But" is "mais" in French and "mas" in Portuguese: "more" in Portuguese and in Spanish.
BUT_BELOW = entries("mais moins de, mais moins d', mais inférieur à, mas menos de, mas inferior a")
PER = entries("/, per, each, every, pro, je, im, am, in der, par, por, al, a la, ao, cada")
# "A" also means "to" in three languages and "per" in English; its neighbours decide.
ARTICLES = entries("a, an")
FILLERS = entries(
    "between, of, the, in, age, aged, ages, old, about, around, approximately, approx, roughly",
    "just, only, all, exactly, inclusive, yes, full, whole, complete, completed, calendar",
    "von, zwischen, alt, etwa, ca, circa, ungefähr, genau, nur, ja",
    "entre, de, d', du, environ, inclus, oui, edad, aproximadamente, cerca de, idade, apenas",
    "del, el",
)
# These negate a range or give it a sign, so ignoring them would misread it.
REVERSING = entries(
    "not, no, non, except, outside, excluding, minus, negative, loss, lost, down, decrease",
    "decreased, decline, declined, fell, drop, dropped, reduced, reduction, deficit, debt",
    "nicht, außer, verlust, gesunken, rückgang, pas, sauf, perte, baisse, diminution",
    "excepto, pérdida, disminución, não, exceto, perda, queda, redução",
)

NUMBERS = numbered(
    "one, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve, thirteen, fourteen,"
    "fifteen, sixteen, seventeen, eighteen, nineteen",
    "eins, zwei, drei, vier, fünf, sechs, sieben, acht, neun, zehn, elf, zwölf, dreizehn, vierzehn,"
    "fünfzehn",
    "un, deux, trois, quatre, cinq, six, sept, huit, neuf, dix, onze, douze, treize, quatorze",
    "um, dois, três, quatro, cinco, seis, sete, oito, nove, dez, onze, doze, treze, catorze",
    "uno, dos, tres, cuatro, cinco, seis, siete, ocho, nueve, diez",
) | meanings(
    {0: "zero, cero", 1: "ein, eine, einem, einen, einer, une, una, uma", 2: "duas", 12: "doce"}
    | {13: "trece", 14: "catorce", 15: "quince, quinze", 20: "zwanzig, vingt, veinte, vinte"}
    | {30: "dreißig, trente, treinta, trinta"}
)
_TENS = numbered(
    "twenty, thirty, forty, fifty, sixty, seventy, eighty, ninety", numbers=range(20, 100, 10)
)
_ONES = numbered("one, two, three, four, five, six, seven, eight, nine")
NUMBERS |= _TENS | {
    f"{tens}{joint}{ones}": _TENS[tens] + _ONES[ones]
    for tens, joint, ones in product(_TENS, "- ", _ONES)
}
# These need the thing that they are a part of.
FRACTIONS = meanings(
    {
        0.25: "a quarter, a quarter of a, a quarter of an, quarter of a, quarter of an,"
        "eine viertel, einer viertel, ein viertel, un quart, un cuarto, um quarto",
        0.5: "half, half a, half an, a half, one half, half of a, half of an, eine halbe,"
        "einer halben, ein halbes, einem halben, einen halben, ein halber, une demi-, un demi-,"
        "une demi, un demi, media, medio, meia, meio",
        0.75: "three quarters of a, three quarters of an, three-quarters of a,"
        "three-quarters of an, eine dreiviertel, einer dreiviertel, trois quarts, tres cuartos",
        1.5: "anderthalb, eineinhalb",
    }
)
ALSO_MEDIUM = entries("media, medio, meia, meio")
AND_A_HALF = entries("and a half, et demi, et demie, y media, y medio, e meia, e meio")
# Words that hold a number and its noun.
COMPOUNDS = {
    "once": "1 times",
    "twice": "2 times",
    "viertelstunde": "viertel stunde",
    "dreiviertelstunde": "dreiviertel stunde",
} | {f"{word}mal": f"{value} mal" for word, value in NUMBERS.items() if word.isalpha()}
# "Menos de mil" is less than one thousand.
NEEDS_NO_ONE = entries("mil, mille, tausend, mil millones")
MULTIPLIERS = meanings(
    {
        10**2: "hundred",
        10**3: "k, thousand, thousands, thou, ths, thsd, grand, tsd, tausend, mille, mil",
        10**5: "lakh, lakhs, lac, lacs, lpa",
        10**6: "million, millions, mill, mln, mio, millionen, millón, millones, milhão, milhões",
        10**7: "crore, crores, cr",
        10**9: "billion, billions, bn, bil, bln, mrd, md, mds, milliarde, milliarden, milliard,"
        "milliards, bilhão, bilhões, mil millones",
        10**12: "trillion, tn",
    }
)
# Units elsewhere, but multipliers in a scale of money.
MONEY_MULTIPLIERS = {"l": 10**5, "m": 10**6, "mm": 10**6, "mi": 10**6, "b": 10**9, "bi": 10**9}
# What is counted in whole numbers. Not every label needs to repeat such a word.
COUNTED = entries(
    "person, people, adult, child, member, resident, inhabitant, employee, worker, staff, student",
    "time, visit, trip, night, room, bedroom, car, vehicle, book, drink, cigarette, partner, item",
    "mal, mitarbeiter, beschäftigte, einwohner, kind, zimmer, fois, personne, enfant, salarié",
    "pièce, habitant, vez, persona, hijo, empleado, habitante, pessoa, filho, morador",
)
IRREGULAR_PLURALS = {"people": "person", "persons": "person", "veces": "vez", "women": "woman"}

# Enough to tell what a scale's language takes for a decimal point, and what it means by "mil".
LANGUAGES = {
    "english": entries("to, than, under, over, or, and, above, below, between, per, year, month"),
    "german": entries("bis, unter, über, mehr, weniger, ab, und, oder, monate, wochen, älter"),
    "romance": entries(
        "moins, et, ou, de, entre, jusqu, mois, semaine, semaines, menos, más, hasta, mais, até",
        "acima, millón, millones, milhão, milhões, reais",
    ),
}

# A label without numbers that holds one of these phrases is a non-answer.
NON_ANSWER_PHRASES = entries(
    "don't know, dont know, do not know, not know, doesn't know, not known, unknown, not sure",
    "unsure, undecided, no idea, no opinion, can't say, cannot say, can't remember, can't recall",
    "don't remember, do not remember, don't recall, can't choose, refused, refusal, refuse",
    "prefer not, rather not, decline to, declined to, not wish to, don't wish to, not want to",
    "don't want to, choose not to, no answer, not answered, unanswered, no response, nonresponse",
    "non-response, not stated, not reported, not specified, unspecified, not disclosed",
    "undisclosed, not asked",
    "not available, not ascertained, not provided, not given, not recorded, missing, skipped",
    "no data, dk",
    "weiß nicht, weiß ich nicht, weiß es nicht, keine angabe, keine angaben, keine antwort",
    "verweigert, unbekannt, doppelnennung, mehrfachnennung",
    "möchte ich nicht, möchte nicht, nicht erhoben, fehlend, ohne angabe",
    "ne sait pas, ne sais pas, ne savez pas, refus, nsp, sans réponse, pas de réponse, non réponse",
    "non-réponse, préfère ne pas, ne souhaite pas, ne se prononce pas, non renseigné, inconnu",
    "non déclaré",
    "no sabe, no sé, no lo sé, no contesta, no responde, ns/nc, ns/nr, prefiero no, prefiere no",
    "sin respuesta, no consta, desconocido, no especificado, sin datos",
    "não sabe, não sei, não respondeu, não responde, prefiro não, sem resposta",
    "não informado, sem declaração, recusa, recusou, ignorado, não declarado",
)
# These are outside the population, unless the label also holds a phrase of those above.
NOT_APPLICABLE_PHRASES = entries(
    "not applicable, inapplicable, does not apply, doesn't apply, not in universe, n/a, niu, iap",
    "valid skip, legitimate skip, out of scope, not eligible, ineligible",
    "trifft nicht zu, nicht zutreffend, entfällt, non concerné, sans objet, non applicable",
    "no aplica, no aplicable, no procede, no corresponde, não se aplica, não aplicável",
)
# A table's margin starts with one of these. "All" alone may be an answer, as in "All day".
TOTALS = entries(
    "total, totals, subtotal, grand total, all ages, all households, all persons, all families",
    "all returns, all incomes, all sizes, insgesamt, gesamt, zusammen, ensemble",
)
# An answer that may stand beside a non-answer in one label: "Too many to count / not sure".
COUNTLESS = entries("too many, too many to count, countless")
# These are non-answers only as the whole label.
NON_ANSWERS = entries(
    ", -, --, ., ?, na, n.a., <na>, nan, null, blank, (blank), declined, skip, unk",
    "#n/a, k.a., k. a., ns, nc, nr, n.s., n.c.",
)

ZEROS = entries(
    "none, none at all, no time at all, nil, zero, nothing, not at all, unchanged, stayed the same",
    "keine, kein, keiner, keins, keinen, nichts, gar nicht, gar keine, überhaupt nicht",
    "aucun, aucune, rien, pas du tout, ninguno, ninguna, nada, cero, nenhum, nenhuma",
    "no tienen ingresos de ningún tipo, no tiene ingresos de ningún tipo",
)
# Zero as a frequency, but infinite as a wait.
NEVER = entries("never, nie, niemals, jamais, nunca")
# "No income" is zero but "no limit" is not, so the noun must be the scale's own or listed here.
WITHOUT = entries(
    "no, nil, zero, without, kein, keine, keinen, ohne, aucun, aucune, pas de, pas d', sans",
    "sin, ningún, ninguna, no tiene, no tengo, no recibe, no percibe",
    "sem, nenhum, nenhuma, não tem, não tenho",
)
WITH = entries("with, mit, avec, con, com")
AMOUNTS = entries(
    "income, earnings, change, time, experience, savings",
    "debt, children, employees, cost, charge, revenue, schooling, wages, salary, pay, assets",
    "spending, expenditure, rent, sales, turnover, tax, loss",
    "einkommen, erfahrung, berufserfahrung, kinder, veränderung",
    "revenu, revenus, expérience, enfant, enfants, changement",
    "ingresos, ingreso, experiencia, hijos, cambios, renda, rendimento, rendimentos, filhos",
)
# With one of these, as in "No stated income", the amount is unknown and not zero.
UNSTATED = entries(
    "on, about, of, for, to, stated, reported, given, known, declared, disclosed, recorded, fixed",
    "regular, steady, stable, set, usual, specific, maximum, minimum, valid, festes, regelmäßiges",
    "declara, indica, informa, sabe, especifica, especificar, declarar, de, sobre, sur, zum",
)
NEGATIVES = entries("negative, negative income, loss, net loss, verlust, perte, pérdida, prejuízo")

MONTHS = numbered(
    "jan, feb, mar, apr, may, jun, jul, aug, sep, oct, nov, dec",
    "janv, févr, mars, avr, mai, juin, juil, août, sept, okt, nov, dez",
    "ene, fev, mrz, abr, may, jun, jul, ago, set, out, nov, dic",
)
