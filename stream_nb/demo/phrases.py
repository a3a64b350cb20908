"""What generated mail is written from. A `{name}` stands for one of the words of that name."""


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.strip().splitlines()]


WORDS = {
    "day": "Monday Tuesday Wednesday Thursday Friday Saturday Sunday today tomorrow",
    "document": "invoice contract report statement quote receipt form proposal schedule summary",
    "team": "billing support sales finance security logistics accounts marketing legal payroll",
    "syllable": "ar bel cor dan el fen gal hol in jun kel lum mar nor ol pra quo ril sol tan ur",
}
# The same slots are filled from either side, which is what a filter has to find out.
SIDED_WORDS = {
    "ham": {
        "thing": """
            roadmap budget release migration workshop audit rota prototype backlog handbook survey
            dashboard firmware timetable rehearsal allotment itinerary syllabus lease catalogue
            bookshelf bicycle printer boiler kettle tent paint seedlings manuscript newsletter
            pipeline database cluster benchmark patch changelog forecast seminar retrospective
            canteen warehouse inventory excursion choir tournament library kitchen roof minutes
            """,
        "quality": "revised draft quarterly shared pending annual weekly spare local updated usual",
        "act": "review discuss merge reschedule annotate print measure proofread archive compare",
    },
    "spam": {
        "thing": """
            jackpot bonus pills wallet bitcoin prize voucher fortune inheritance loan casino
            replica watches supplement miracle payout giveaway lottery backlinks followers
            refinance diploma tokens airdrop sweepstakes gift-card cashback cure slimming forex
            windfall reward spins pharmacy timeshare gold diamonds crypto singles leads rebate
            compensation settlement grant membership upgrade coupon millions profits warranty
            """,
        "quality": "exclusive guaranteed instant secret unclaimed amazing risk-free urgent cheap",
        "act": "claim unlock redeem activate grab verify collect double secure withdraw",
    },
}

SUBJECTS = _lines("""
    Your {quality} {thing}
    Re: {thing}
    The {document} for {day}
    Reminder: {act} the {thing}
    About your {document}
    News from the {team} team
    Order {number} has been updated
    Action needed by {day}
    A question about the {thing}
    Your account
""")

SENTENCES = _lines("""
    Please {act} the {thing} before {day}.
    The {quality} {thing} is ready for you.
    Our {team} team has sent the {document} for order {number}.
    Let us know by {day} whether the {thing} suits you.
    You will find the details of the {thing} in the {document}.
    We tried to reach you on {day} about the {thing}.
    Thank you for your patience while we {act} it.
    This is a reminder that the {document} is due on {day}.
    If you have questions, reply and the {team} team will help.
    There is still time to {act} your {quality} {document}.
    Reference {number} applies to this {thing}.
    We have made a few changes since {day}.
    Sign in to see the {thing} and your {document}.
    Nothing else is needed from you for now.
""")

SIDED_SENTENCES = {
    "ham": _lines("""
        I have moved our meeting to the small room.
        The tests pass again after last night's fix.
        Could you look over the second paragraph?
        Lunch is at noon, if the rain holds off.
        The parcel was left at reception.
        Notes from the call are in the usual folder.
        Sorry for the slow answer, I was travelling.
        The train is late, so start without me.
        I agree with most of it, apart from the dates.
        We are two chairs short for the evening.
        The figures now include the northern branch.
        Bring boots, since the path is muddy.
    """),
    "spam": _lines("""
        Congratulations, you have been selected!
        This offer expires within 24 hours.
        Your mailbox will be suspended unless you confirm your password.
        No prescription and no credit check needed.
        Earn thousands a week from home.
        A small fee releases the funds to you.
        Only three places remain, so act now!
        We noticed unusual activity and locked your card.
        Results are guaranteed or your money back.
        Keep this transaction strictly confidential.
        Lose weight fast without any exercise.
        Rank first in every search engine.
    """),
}
