"""With `write DIR`, saves a table in each format. With `check DIR`, reads what firesteel saved, and compares it."""
import datetime, decimal, sys
from pyspark.sql import SparkSession

mode, root = sys.argv[1:]
spark = SparkSession.builder.config("spark.sql.session.timeZone", "UTC").config("spark.sql.shuffle.partitions", 2).getOrCreate()
FLAT = "id long, n int, x double, text string, ok boolean, at timestamp, day date, price decimal(20,2), k string, year int"
NESTED = FLAT + ", tags array<string>, place struct<city:string,points:array<struct<x:double>>>"
FULL = NESTED + ", scores map<int,string>, blob binary"
TEXTS = ["plain", 'say "hi", twice', "two\nlines", "é 😀", "back\\slash\\", " padded ", None]
KEYS = ["a", "a/b=c: 100%", "é ü", "#?*[x]", None]
START = datetime.datetime(1969, 12, 31, 23, 59, 59, 123000, datetime.timezone.utc)

rows = [
    (2**60 + i, i, i / 8, TEXTS[i % 7], i % 2 == 0, START + datetime.timedelta(days=i), (START + datetime.timedelta(days=i)).date(),
     decimal.Decimal(10**17 + i) + decimal.Decimal("0.25"), KEYS[i % 5], 2020 + i % 2,
     [None, "t"][: i % 3], None if i % 4 == 0 else ("Oslo", [(0.5,)] * (i % 3)), {i: "v"}, bytes([i % 256]))
    for i in range(2000)
]
table = spark.createDataFrame(rows, FULL)
FORMATS = {"parquet": (FULL, "zstd"), "json": (NESTED, "gzip"), "csv": (FLAT, "gzip")}
for name, (schema, compression) in FORMATS.items():
    expected = table.select(spark.createDataFrame([], schema).columns)
    if mode == "write":
        writer = expected.repartition(2).write.format(name).partitionBy("k", "year")
        writer.options(compression=compression, header=True, ignoreLeadingWhiteSpace=False, ignoreTrailingWhiteSpace=False).save(f"{root}/spark-{name}")
    else:
        reader = spark.read.format(name).options(header=True, multiLine=name == "csv", mode="FAILFAST")
        found = (reader if name == "parquet" else reader.schema(schema)).load(f"{root}/ours-{name}").select(expected.columns)
        assert found.dtypes == expected.dtypes, (name, found.dtypes)
        assert found.orderBy("id").collect() == expected.orderBy("id").collect(), name
        print(name, "is equal")
for codec in ["none", "snappy", "gzip", "zstd", "lz4"]:
    if mode == "write":
        spark.range(100_000).selectExpr("id", "concat('row ', id) text").coalesce(1).write.parquet(f"{root}/spark-{codec}", compression=codec)
    else:
        assert spark.read.parquet(f"{root}/ours-{codec}").where("text = concat('row ', id) and id >= 50000").count() == 50_000, codec
