"""q14 and q21 with a string function in Java that is called for every bid."""

from devkit import maven

COUNT_CHAR = """public class CountChar extends org.apache.flink.table.functions.ScalarFunction {
  public long eval(String text, String wanted) {
    long count = 0;
    for (int place = 0; text != null && place < text.length(); place++) {
      count += text.charAt(place) == wanted.charAt(0) ? 1 : 0;
    }
    return count;
  }
}"""
LOWER_CASE = """public class LowerCase extends org.apache.flink.table.functions.ScalarFunction {
  public String eval(String text) { return text == null ? null : text.toLowerCase(java.util.Locale.ROOT); }
}"""


def replaced(query: str, old: str, new: str) -> str:
    assert old in query, f"the query no longer has {old}"
    return query.replace(old, new)


def declarations() -> str:
    jar = maven.compile_jar({"CountChar.java": COUNT_CHAR, "LowerCase.java": LOWER_CASE})
    return f"""CREATE TEMPORARY FUNCTION count_char AS 'CountChar' USING JAR '{jar}';
        CREATE TEMPORARY FUNCTION lower_case AS 'LowerCase' USING JAR '{jar}';\n"""


def rewrite(queries: dict[str, str]) -> dict[str, str]:
    """q14 loses its filter, which would keep most bids from the function."""
    q14 = replaced(
        queries["q14"], "CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))", "count_char(extra, 'c')"
    )
    return {
        "q14": replaced(q14, " WHERE price * 0.908 > 1000000 AND price * 0.908 < 50000000", ""),
        "q21": replaced(queries["q21"], "LOWER(channel)", "lower_case(channel)"),
    }
